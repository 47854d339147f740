-- Unix milliseconds, in which the accounts are reckoned. It takes infinite times too.
CREATE OR REPLACE MACRO _ms(moment) AS
epoch_ms(least(greatest(moment::TIMESTAMPTZ, to_timestamp(0)), to_timestamp(1e11)))
