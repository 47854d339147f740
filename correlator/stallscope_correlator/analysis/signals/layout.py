"""Where each GPU sits in its node. These values are kept for each GPU, and are not combined by job."""

from polars import col

from stallscope_correlator.analysis.signals.declaration import Signal, SignalGroup

ONCE_A_MINUTE_S = 65

NUMBERS = SignalGroup(
    "gpu_info", ("gpu", "pci_address", "nvlink_domain"), "gpu", {"minor": Signal(col("minor"))}, valid_s=ONCE_A_MINUTE_S
)
SOCKETS = SignalGroup(
    "pci_device", ("device",), "gpu", {"numa_node": Signal(col("numa_node"))}, col("kind") == "gpu", ONCE_A_MINUTE_S
)
GROUPS = NUMBERS, SOCKETS
