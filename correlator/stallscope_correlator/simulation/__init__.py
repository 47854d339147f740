"""A simulated GPU cluster, for the demo, the tests and the benchmarks.

A `Plan` describes a run. `physics` computes what happens in each second, and `sensors` turns that into the rows that
agents would send. Nothing here may depend on how attribution works. See docs/development.md.
"""
