-- How hard a GPU works, from 0 to 1: its tensor cores where it reports them, else its SMs, else mere utilisation.
CREATE OR REPLACE MACRO _work(tensor_permille, sm_permille, utilisation_pct) AS
coalesce(tensor_permille, sm_permille, 10 * utilisation_pct) / 1000
