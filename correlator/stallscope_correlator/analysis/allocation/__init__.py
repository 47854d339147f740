"""Decides which job held each GPU in each second, from the processes on it and the schedulers' grants."""
