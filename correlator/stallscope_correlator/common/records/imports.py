"""Records of what has been imported: GPUs' history from Prometheus, and files of jobs."""

from typing import ClassVar

from stallscope_correlator.common.records import Record


class ImportedGpu(Record, frozen=True, kw_only=True):
    """A run of minutes for which a GPU's roll-ups came from Prometheus."""

    table: ClassVar = "imported_gpus"
    key: ClassVar = ("gpu", "job", "start_time")

    node: str
    gpu: str
    job: str | None = None
    """By the exporter's labels: Slurm's id, or `NAMESPACE/POD`."""
    xid: int | None = None
    """The critical hardware Xid to which the exporter's gauge changed."""


class ImportedFile(Record, frozen=True, kw_only=True):
    """A file of jobs whose times name no zone. If it is imported again with another zone, its jobs move."""

    table: ClassVar = "imported_files"
    key: ClassVar = ("sha256",)

    sha256: str
    timezone: str
    """The zone in which its times were last read."""


RECORDS = ImportedGpu, ImportedFile
