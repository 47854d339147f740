"""History from a Prometheus-compatible server. See docs/prometheus.md.

`fetching` stores it as roll-ups by the minute, and `judging` makes the ledger and stalls from those and the jobs.
"""
