-- The job whose load caused each of some incidents, as it ran at the time.
--: tables = ["incidents", "jobs"]
SELECT id AS incident, jobs.cluster, job, attempt, shown_as, name, jobs.owner, team
FROM incidents JOIN jobs ON job = aggressor AND jobs.cluster = incidents.cluster AND jobs.start_time <= incidents.seen_time
WHERE list_contains($ids, id)
QUALIFY row_number() OVER (PARTITION BY id ORDER BY attempt DESC) = 1
