"""The demo: a simulated cluster with a history, which then sends live to a real correlator.

`cluster.toml` lists its jobs and faults. `history` writes the past, and `live_feed` simulates the agents from there on.
"""
