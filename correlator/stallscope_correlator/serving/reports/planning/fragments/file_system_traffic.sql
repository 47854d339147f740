-- Each shared file system's traffic and rating, in each slot of time.
SELECT
        file_system, time AS slot, resolution_s AS slot_s, gb_per_s AS rate, nodes AS counted, rated_gb_per_s AS rating
    FROM file_system_traffic($since, $until, $resolution, $mount_ratings)
