-- Rounded from the grant's own start, so that the pieces of a fractional grant add up however it is cut.
CREATE OR REPLACE MACRO _gpu_ms(gpus, origin, since, until) AS
(gpus * (until - origin))::BIGINT - (gpus * (since - origin))::BIGINT
