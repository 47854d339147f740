-- The rows of a result that fall due for its coarser form after `mark` and by `settled_until`. A row is due once it has
-- settled and its whole period is `delay_s` old. That time is the coarse row's `settled`, so a rerun withdraws it too.
CREATE TEMP VIEW due AS
SELECT * REPLACE (due_s AS settled)
FROM (
    SELECT
        *,
        greatest((settled - getvariable('delay_s') - 1) // period_s, epoch_ms(time) // 1000 // period_s) * period_s
        + period_s + getvariable('delay_s') AS due_s
    FROM fine, (SELECT getvariable('period_s') AS period_s)
)
WHERE due_s > getvariable('mark') AND due_s <= getvariable('settled_until')
