-- The traffic of each leaf switch.
WITH traffic AS (
$leaf_traffic
)
$loads
