-- Rates from a row's increases.

CREATE OR REPLACE TEMP MACRO share(ms, interval_ms) AS ms / nullif(interval_ms, 0);
CREATE OR REPLACE TEMP MACRO per_s(n, interval_ms) AS n * 1000.0 / nullif(interval_ms, 0);
CREATE OR REPLACE TEMP MACRO mib_per_s(kib, interval_ms) AS per_s(kib, interval_ms) / 1024;

-- One text for a job attempt. A job that no scheduler vouches for goes by its name alone.
CREATE OR REPLACE TEMP MACRO attempt_key(cluster, job, attempt) AS concat_ws(chr(31), job, cluster, attempt);
