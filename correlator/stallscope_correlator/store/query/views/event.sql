-- Events, without duplicates. An agent that is killed before it saves its bookmark sends an event again.
SELECT * FROM stored.event
QUALIFY event_id IS NULL OR row_number() OVER (PARTITION BY node, source, event_id ORDER BY time, count DESC) = 1
