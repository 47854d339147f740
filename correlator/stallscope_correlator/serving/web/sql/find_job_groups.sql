-- The arrays, names, owners and teams of jobs that are `$typed`, or else hold it. `$typed` is in lower case.
WITH visible AS NOT MATERIALIZED (FROM jobs WHERE {may_see}),
grouped AS (
    SELECT 'array' AS kind, $typed AS name, count(*) AS jobs, max(attempt) AS latest, true AS is_exact
    FROM visible WHERE starts_with(shown_as, $typed || '_') OR starts_with(shown_as, $typed || '+')
    HAVING count(*) > 0
    UNION ALL
    SELECT 'owner', owner, count(*), max(attempt), lower(owner) = $typed FROM visible GROUP BY owner
    UNION ALL
    SELECT 'team', team, count(*), max(attempt), lower(team) = $typed FROM visible GROUP BY team
    UNION ALL
    SELECT 'name', name, count(*), max(attempt), lower(name) = $typed FROM visible WHERE contains(lower(name), $typed)
    GROUP BY name
)
FROM grouped WHERE contains(lower(name), $typed) ORDER BY is_exact DESC, latest DESC, name LIMIT $most
