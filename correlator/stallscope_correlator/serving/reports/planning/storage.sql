-- What all nodes together read from and wrote to each shared file system.
WITH traffic AS (
    $file_system_traffic
)
$loads
