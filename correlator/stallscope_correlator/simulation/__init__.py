"""A simulated cluster. It models mechanisms, so that signatures emerge and the true loss is known.

A scenario is drawn into a plan, `physics` steps through it, and `sensors` say what agents would have seen. Nothing here
may know how attribution works. See docs/simulation.md.
"""
