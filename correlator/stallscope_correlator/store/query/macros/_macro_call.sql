-- The text of a call of a range macro, for `query`. Its arguments become constants, so they are evaluated only once.
CREATE OR REPLACE MACRO _macro_call(name, lo, hi, step) AS
format('FROM {}({}::BIGINT, {}::BIGINT, {}::INTERVAL)', name, lo, hi, coalesce('''' || step::INTERVAL || '''', 'NULL'))
