"""Finds stalls: compares each job with its own normal, asks the causes, and follows each stall to its end."""
