"""Polls BMCs over IPMI."""
