"""Receives agents' batches over HTTP, writes them to a write-ahead log, and flushes that to Parquet."""
