"""Charts that are drawn on the server. In a template, `{{ chart }}` is the chart with its title and legend."""

from stallscope_correlator.reports.charts.bars import Bar, BarChart
from stallscope_correlator.reports.charts.times import Region, Series, TimeChart

Chart = BarChart | TimeChart

__all__ = ["Bar", "BarChart", "Chart", "Region", "Series", "TimeChart"]
