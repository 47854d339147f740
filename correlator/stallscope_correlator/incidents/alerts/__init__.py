"""Alert messages for incidents, and their delivery. See docs/alerts.md."""
