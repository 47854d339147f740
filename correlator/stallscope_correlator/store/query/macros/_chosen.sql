-- Whether a dashboard's variable takes in a value. All is a star, which takes in NULL too.
CREATE OR REPLACE MACRO _chosen(value, choices) AS list_contains(choices, '*') OR list_contains(choices, value)
