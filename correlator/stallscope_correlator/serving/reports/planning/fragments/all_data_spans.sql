$data_spans
