-- Where the whole hours or days in a range begin. There are none if they would not fit into the step.
CREATE OR REPLACE MACRO _first_whole(lo, hi, step, grain) AS
if(epoch_ms(step) % grain > 0, hi, least((lo + grain - 1) // grain * grain, hi))
