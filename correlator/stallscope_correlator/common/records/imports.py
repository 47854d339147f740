"""What was imported from Prometheus."""

from typing import ClassVar

from stallscope_correlator.common.records import Record


class ImportedGpu(Record, frozen=True, kw_only=True):
    """Minutes on end for which a GPU's roll-ups came from Prometheus."""

    table: ClassVar = "imported_gpus"
    key: ClassVar = ("gpu", "job", "start_time")

    node: str
    gpu: str
    job: str | None = None
    """By the exporter's labels: Slurm's id, or `NAMESPACE/POD`."""
    xid: int | None = None
    """The critical hardware Xid to which the exporter's gauge changed."""


RECORDS = (ImportedGpu,)
