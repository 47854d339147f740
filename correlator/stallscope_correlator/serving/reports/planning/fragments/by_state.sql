-- Allocated GPU time by state and blame, for the sentences of several reports.
SELECT state, blame, rules_version, sum(gpu_hours) AS gpu_hours FROM ($booked) GROUP BY ALL
