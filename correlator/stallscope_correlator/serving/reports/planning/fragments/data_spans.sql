-- The parts of the range that have data.
FROM data_spans($since, $until)
