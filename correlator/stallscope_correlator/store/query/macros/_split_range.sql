-- The text of a query that calls the macro `coarse` for the whole grains of a range, if they fit the step, and `fine`
-- for its two ends. Empty parts are left out, because planning them takes longer than running most queries.
CREATE OR REPLACE MACRO _split_range(fine, coarse, grain, lo, hi, step) AS CASE
    WHEN lo >= hi OR epoch_ms(step::INTERVAL) % grain > 0 OR lo // grain = hi // grain THEN _macro_call(fine, lo, hi, step)
    ELSE concat_ws(
        ' UNION ALL BY NAME ',
        if(lo % grain > 0, _macro_call(fine, lo, (lo // grain + 1) * grain, step), NULL),
        if(hi // grain * grain - lo >= grain, _macro_call(coarse, (lo + grain - 1) // grain * grain, hi // grain * grain, step), NULL),
        if(hi % grain > 0, _macro_call(fine, hi // grain * grain, hi, step), NULL)
    )
END
