-- What each GPU node did in the two minutes up to `until`: its largest loss if that took a tenth of its time, and
-- otherwise its largest state. `seriousness` is 1 for the most serious.
CREATE OR REPLACE MACRO _node_activity(until) AS TABLE
WITH states AS (
    SELECT
        short_name(node) AS host, _state_label(state, chronic) AS label,
        if(state = 'startup', NULL, blame_for(state, chronic)) AS blame,
        sum(gpu_ms) / sum(sum(gpu_ms)) OVER (PARTITION BY host) AS share, arg_max(job, gpu_ms) AS job
    FROM _booked_in(until::TIMESTAMPTZ - INTERVAL 2 MINUTES, until)
    GROUP BY host, label, blame
),
largest AS (SELECT DISTINCT ON (host) * FROM states ORDER BY blame IS NOT NULL AND share >= 0.1 DESC, share DESC, label),
racks AS (SELECT host, min(part) AS rack FROM _wired('rack', until) GROUP BY host),
judged AS (
    SELECT
        node, rack, job, reason, label, blame,
        CASE
            WHEN reporting AND label IS NOT NULL THEN label
            WHEN state IN ('down', 'drained') THEN state
            WHEN NOT reporting THEN 'silent'
            -- While the analysis is behind, a node without rows in the ledger may well be busy.
            WHEN to_timestamp(_mark('analysed_until')) >= _silent_before(until) - INTERVAL 1 MINUTE THEN 'free'
            ELSE 'unmeasured'
        END AS activity
    FROM _expected(until) LEFT JOIN largest USING (host) LEFT JOIN racks USING (host)
    WHERE gpus > 0 OR host IN (SELECT short_name(node) FROM (SELECT DISTINCT node FROM _gpu_spans()))
)
SELECT
    node, rack, job, reason, activity AS state,
    list_position(
        ['silent', 'infrastructure', 'unexplained', 'down', 'drained', 'job', 'unmeasured', 'underused', 'startup', 'working', 'free'],
        if(activity = label, coalesce(blame, activity), activity)
    ) AS seriousness
FROM judged
