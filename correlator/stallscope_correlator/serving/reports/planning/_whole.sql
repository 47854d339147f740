SELECT $since AS period, * FROM $accounts($since, $until)
