-- Installed GPU time by use, in each part of the range.
SELECT cut, cluster, node, gpu_model, sum(COLUMNS('_ms$$'))::BIGINT
    FROM capacity_by($since, $until, $step) JOIN ($steps) USING (time)
    WHERE $filter
    GROUP BY cut, cluster, node, gpu_model, installed_ms IS NULL
