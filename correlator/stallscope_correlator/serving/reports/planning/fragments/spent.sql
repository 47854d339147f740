-- `booked`, with the period of each row.
FROM ($booked) JOIN ($cut_periods) USING (cut)
