"""Output for people: `explain`, the planners' reports, and the formats that they share."""
