-- Where the accounts end. Analysis that is less than a minute behind the schedulers is waited for.
CREATE OR REPLACE MACRO _horizon() AS TABLE
SELECT if(epoch(max(seen_time)) <= _mark('analysed_until') + 60, _mark('analysed_until') * 1000, NULL) AS horizon_ms
FROM (
    SELECT seen_time FROM _files_clusters(2**37, 2**37)
    UNION ALL
    SELECT coalesce(end_time, seen_time) FROM _files_jobs(_mark('analysed_until'), 2**37)
)
