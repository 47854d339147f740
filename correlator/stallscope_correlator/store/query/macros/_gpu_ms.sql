-- GPU-milliseconds of a part of a grant. Rounding from the grant's start makes the parts of a fractional grant add up.
CREATE OR REPLACE MACRO _gpu_ms(gpus, origin, since, until) AS
(gpus * (until - origin))::BIGINT - (gpus * (since - origin))::BIGINT
