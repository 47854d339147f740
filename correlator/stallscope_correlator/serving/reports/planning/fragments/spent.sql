FROM ($booked) JOIN ($cut_periods) USING (cut)
