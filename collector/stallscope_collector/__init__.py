"""The stallscope node agent. Its Python names are internal; docs/formats.md lists what is public."""

__version__ = "0.1.0"
