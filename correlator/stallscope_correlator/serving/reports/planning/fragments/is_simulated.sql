-- A row if the data is from the simulated cluster.
SELECT 1 FROM node_states WHERE cluster = $simulated LIMIT 1
