-- The imported nodes on which no stored job ran, if any job is stored.
SELECT DISTINCT node FROM imported_gpus
WHERE short_name(node) NOT IN (SELECT short_name(node) FROM grants WHERE node IS NOT NULL) AND EXISTS (FROM grants)
