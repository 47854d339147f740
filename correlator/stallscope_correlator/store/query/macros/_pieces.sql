-- For `query`: the macro `coarse` over the whole grains in a range, if they fit into the step, and `fine` over its two
-- ends. A piece that is empty is left out, because planning it takes longer than running most.
CREATE OR REPLACE MACRO _pieces(fine, coarse, grain, lo, hi, step) AS CASE
    WHEN lo >= hi OR epoch_ms(step::INTERVAL) % grain > 0 OR lo // grain = hi // grain THEN _piece(fine, lo, hi, step)
    ELSE concat_ws(
        ' UNION ALL BY NAME ',
        if(lo % grain > 0, _piece(fine, lo, (lo // grain + 1) * grain, step), NULL),
        if(hi // grain * grain - lo >= grain, _piece(coarse, (lo + grain - 1) // grain * grain, hi // grain * grain, step), NULL),
        if(hi % grain > 0, _piece(fine, hi // grain * grain, hi, step), NULL)
    )
END
