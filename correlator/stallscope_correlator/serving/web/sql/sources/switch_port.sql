-- The plotted measures of switch ports.
SELECT
    time, resolution_s, hash(switch, port) AS device, $part IN (switch, switch || '/' || port) AS blamed,
    greatest(tx_kib, rx_kib) * 819.2 / nullif(interval_ms * rate_mbit_per_s, 0) AS switch_load
FROM {switch_port}
