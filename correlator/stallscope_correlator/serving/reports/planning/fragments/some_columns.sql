SELECT $columns FROM (
$report
)
