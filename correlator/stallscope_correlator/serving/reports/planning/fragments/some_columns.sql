-- The chosen columns of a report.
SELECT $columns FROM (
$report
)
