-- `data_spans` as a query of its own, for sentences.
$data_spans
