"""Turns the series of a Prometheus-compatible server into the rows that agents send. See docs/prometheus.md.

`reader` makes the rows of any span of time. `follower` stores the newest as they come, and `history` those of the past.
"""
