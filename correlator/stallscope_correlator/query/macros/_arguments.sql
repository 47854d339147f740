-- A macro's arguments, worked out, for `query`. Otherwise each of their hundred uses in it would be planned again.
CREATE OR REPLACE MACRO _arguments(since, until, step) AS format(
    '({}::BIGINT, {}::BIGINT, {}::INTERVAL)', _ms(since), _ms(until), coalesce('''' || step::INTERVAL || '''', 'NULL')
)
