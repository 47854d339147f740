-- An agent that is killed between spooling an event and saving its bookmark sends the event again.
SELECT * FROM stored.event
QUALIFY event_id IS NULL OR row_number() OVER (PARTITION BY node, source, event_id ORDER BY time, count DESC) = 1
