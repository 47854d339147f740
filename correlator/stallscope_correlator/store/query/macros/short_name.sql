-- A node's name without its domain. Agents, schedulers and inventories often differ in that alone.
CREATE OR REPLACE MACRO short_name(node) AS regexp_replace(lower(node), '^([^.]*[a-z][^.]*)\..*', '\1')
