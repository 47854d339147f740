-- The first two names of a list and the number of the rest, to fit a table's cell.
CREATE OR REPLACE MACRO _short_list(names) AS
nullif(array_to_string(names[:2], ', ') || if(len(names) > 2, ' and ' || len(names) - 2 || ' more', ''), '')
