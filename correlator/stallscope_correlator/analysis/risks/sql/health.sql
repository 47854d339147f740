-- The minutes in which an awaited subject was seen healthy.
SELECT part, node, device, min(t), max(t)
FROM judged SEMI JOIN awaited
    ON judged.part = awaited.part
    AND judged.node IS NOT DISTINCT FROM awaited.node AND judged.device IS NOT DISTINCT FROM awaited.device
WHERE finding IS NULL
GROUP BY part, node, device, minute_end(t)
