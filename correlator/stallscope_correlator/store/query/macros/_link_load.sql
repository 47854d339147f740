-- What some links carried, as a share of what they could have.
CREATE OR REPLACE MACRO _link_load(kib, rate_mbit_per_s, interval_ms) AS
8.192 * sum(if(rate_mbit_per_s IS NULL, NULL, kib::DOUBLE)) / nullif(sum(if(kib IS NULL, NULL, rate_mbit_per_s::DOUBLE * interval_ms)), 0)
