SELECT $since AS cut, * FROM capacity($since, $until) WHERE $filter
