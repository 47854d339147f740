"""What is said about an incident, and how it reaches people. See docs/alerts.md."""
