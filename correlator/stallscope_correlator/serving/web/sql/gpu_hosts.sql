-- The hosts on which an agent has ever seen a GPU, and those that their scheduler no longer lists.
SELECT
    (
        SELECT list(short_name(node)) FROM (
            SELECT node FROM _files_gpu_seen(0, 2**37) UNION SELECT node FROM _pending_gpu()
        )
    ) AS with_gpus,
    (SELECT list(host) FROM _departed(to_timestamp($now))) AS departed
