-- Whether a value is selected in a dashboard's variable. A star selects everything, NULL too.
CREATE OR REPLACE MACRO _is_selected(value, choices) AS list_contains(choices, '*') OR list_contains(choices, value)
