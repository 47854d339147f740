"""From telemetry to stalls and the ledger. See docs/attribution.md."""
