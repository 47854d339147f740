"""Recomputes results from raw rows, in pieces that are staged and then swapped in together. See docs/dask.md.

A piece must begin with the state in which the one before it ends. So as not to wait for that, it begins with a guess:
the state that the correlator saved there. A piece whose guess turns out wrong is done again.
"""
