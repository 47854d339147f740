-- The attempts to plot.
CREATE OR REPLACE TEMP TABLE chosen AS FROM given_attempts
