"""Reduces telemetry rows to signals: numbers for each job and each block of five seconds.

`gpu.py`, `workload.py`, `storage.py` and `network.py` declare the signals. `readings.py` keeps them for each device,
and `jobs.py` reduces them to jobs. A signal that was not measured is NaN, so no comparison with it is true.
"""
