SELECT time, resolution_s, target AS device, blamed, power_w / 1000 AS node_power, inlet_deci_c / 10 AS inlet_temperature
FROM node_power_over(to_timestamp($read_from), to_timestamp($until), step := to_seconds($step_s)) AS polls
JOIN hosts ON hosts.host = short_name(polls.host)
