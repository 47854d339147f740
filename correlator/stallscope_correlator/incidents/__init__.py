"""Groups stalls, risks and silences into incidents. See docs/alerts.md."""
