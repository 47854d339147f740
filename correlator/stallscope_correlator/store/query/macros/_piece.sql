-- For `query`: a call of a macro of the accounts. Its arguments are worked out here, once, and not at each use in it.
CREATE OR REPLACE MACRO _piece(name, lo, hi, step) AS
format('FROM {}({}::BIGINT, {}::BIGINT, {}::INTERVAL)', name, lo, hi, coalesce('''' || step::INTERVAL || '''', 'NULL'))
