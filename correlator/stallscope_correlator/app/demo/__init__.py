"""A simulated cluster with a day behind it, which then sends to a real correlator. See docs/simulation.md.

`cluster.toml` says what runs and what breaks. `history` writes the past day, and `live` plays the agents from there on.
"""
