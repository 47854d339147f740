-- The mean rate of the rows in which an increase was read.
CREATE OR REPLACE MACRO _per_s(increase, interval_ms) AS
1000 * sum(increase::DOUBLE) / nullif(sum(if(increase IS NULL, NULL, interval_ms::DOUBLE)), 0)
