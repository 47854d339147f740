-- The start and end of each period of the report.
SELECT unnest($starts) AS period, unnest($ends) AS period_end
