-- Installed GPU time by use, for a range that has one part.
SELECT $since AS cut, * FROM capacity($since, $until) WHERE $filter
