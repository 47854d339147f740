"""Finds what GPU time was lost and why: the ledger, stalls, causes, culprits and risks."""
