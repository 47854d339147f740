FROM data_spans($since, $until)
