"""From an agent's request to Parquet, by way of a durable log."""
