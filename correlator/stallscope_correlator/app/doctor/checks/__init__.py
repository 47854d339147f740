"""The checks of `stallscope doctor`, one in each file."""
