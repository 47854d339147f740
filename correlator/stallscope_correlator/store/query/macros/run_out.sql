-- When GPUs, each rack's power and each file system's bandwidth run out.
CREATE OR REPLACE MACRO run_out(since, until, mount_gb_per_s := NULL, step := INTERVAL 1 HOUR) AS TABLE
WITH history AS (FROM daily_loads(since, until, mount_gb_per_s, step)) FROM forecast(history)
