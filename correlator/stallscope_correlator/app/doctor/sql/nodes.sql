-- Each node that has ever reported, or that a scheduler lists with GPUs.
SELECT node, state, epoch(last_time)::BIGINT AS last_time, reporting FROM _expected(to_timestamp({now}))
