"""Charts that are drawn on the server. In a template, `{{ chart }}` is the chart with its title and legend."""

from stallscope_correlator.serving.reports.charts.bars import Bar, BarChart
from stallscope_correlator.serving.reports.charts.times import ChartSeries, Region, TimeChart

Chart = BarChart | TimeChart

__all__ = ["Bar", "BarChart", "Chart", "ChartSeries", "Region", "TimeChart"]
