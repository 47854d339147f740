-- The plotted measures of each server's power and inlet air.
SELECT time, resolution_s, target AS device, blamed, power_w / 1000 AS node_power, inlet_deci_c / 10 AS inlet_temperature
FROM {node_power} AS polls
JOIN hosts ON hosts.host = short_name(polls.host) AND position <= $most_nodes
