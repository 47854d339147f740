-- The period that each part of the range belongs to. `cut` is the start of the part.
SELECT unnest($cuts) AS cut, unnest($periods_of_cuts) AS period
