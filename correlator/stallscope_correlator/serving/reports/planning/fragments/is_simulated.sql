SELECT 1 FROM node_states WHERE cluster = $simulated LIMIT 1
