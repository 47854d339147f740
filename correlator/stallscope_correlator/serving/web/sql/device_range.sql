-- The lowest, middle and highest device in each step, for culprits and for their peers.
WITH readings AS ({readings}),
means AS (
    SELECT
        -- A raw row's time is the end of its second, and a roll-up's is its start.
        (epoch_ms(time) // 1000 - (resolution_s = 1)::INT - $since + $step_s) // $step_s - 1 AS slot,
        coalesce(blamed, false) AS blamed,
        avg(COLUMNS(* EXCLUDE (time, resolution_s, device, blamed)))
    FROM readings
    GROUP BY slot, blamed, device
)
SELECT slot, blamed, struct_pack(
    devices := count(COLUMNS(* EXCLUDE (slot, blamed))),
    low := min(COLUMNS(* EXCLUDE (slot, blamed))),
    median := median(COLUMNS(* EXCLUDE (slot, blamed))),
    high := max(COLUMNS(* EXCLUDE (slot, blamed)))
) AS "\0"
FROM means
WHERE slot >= 0 AND slot < ($until - $since) // $step_s
GROUP BY slot, blamed
