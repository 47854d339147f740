"""The running correlator. `main.py` starts it, and each other file is one of its services."""
