"""Which metric of each exporter fills which column. One file for each exporter."""
