-- The macros that the queries in `kinds/` share.

CREATE MACRO finding(severity, summary, evidence) AS
{severity: severity, summary: summary, evidence: list_filter(evidence, lambda line: line IS NOT NULL)};

-- A row describes the second before its time.
CREATE MACRO minute_end(t) AS (t + 59) // 60 * 60;

CREATE MACRO celsius(deci_c) AS format('{:.1f} °C', deci_c / 10);
CREATE MACRO kilowatts(w) AS format('{:.1f} kW', w / 1000);
CREATE MACRO amperes(ma) AS format('{:.1f} A', ma / 1000);

-- `unknown` and `absent` are neither a fault nor health.
CREATE MACRO is_alarm(status) AS status IN ('warning', 'critical');
CREATE MACRO is_verdict(status) AS status IN ('ok', 'warning', 'critical');

-- What was in a log long before the agent read it says nothing about the present.
CREATE MACRO is_recent(age_ms) AS coalesce(age_ms, 0) < 600000;
CREATE MACRO story(kind, code, meaning) AS concat_ws(': ', concat_ws(' ', kind, code), meaning);
