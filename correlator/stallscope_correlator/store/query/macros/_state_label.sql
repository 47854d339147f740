-- A state's name in a chart or a sentence, which keeps chronic waiting apart from faults.
CREATE OR REPLACE MACRO _state_label(state, chronic) AS if(chronic, state || ' (chronic)', state)
