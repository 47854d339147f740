-- `killed` as a query of its own, for sentences.
$killed
