-- Whether a job was last seen on hold, or waiting for another job or a set time. It is not queued for GPUs then.
CREATE OR REPLACE MACRO _is_held(start_time, reason) AS
start_time IS NULL AND regexp_matches(coalesce(reason, ''), '^(Dependency|JobHeld|BeginTime)')
