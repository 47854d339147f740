-- A list that fits a table's cell.
CREATE OR REPLACE MACRO _some(names) AS
nullif(array_to_string(names[:2], ', ') || if(len(names) > 2, ' and ' || len(names) - 2 || ' more', ''), '')
