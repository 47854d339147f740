"""ipmi_exporter: each server's power."""

from polars import col

from stallscope_correlator.inputs.prometheus.exporters.declaration import Exporter, Metric, TableMapping

# Its releases and its manual spell the name differently. A BMC that cannot measure power gives 0.
_NAMES = "ipmi_dcmi_power_consumption_watts", "ipmi_dcmi_power_consumption_current_watts"

IPMI_EXPORTER = Exporter(
    "ipmi_exporter",
    "|".join(_NAMES),
    [
        TableMapping(
            "node_power",
            [Metric("power_w", name, is_blank=lambda watts: watts == 0) for name in _NAMES],
            derived={"target": col("node"), "host": col("node")},
        )
    ],
    labels=(),
)
