SELECT unnest($cuts) AS cut, unnest($periods_of_cuts) AS period
