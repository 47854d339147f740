SELECT unnest($starts) AS period, unnest($ends) AS period_end
