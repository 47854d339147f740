"""The `[correlator]` section, with a file for each table in it. docs/configuration.md describes each key."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import msgspec
import platformdirs

from stallscope_collector import hostlist
from stallscope_collector.errors import UserError
from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.common.settings.bucket import BucketSettings
from stallscope_correlator.common.settings.dask import DaskSettings
from stallscope_correlator.common.settings.ingest import IngestSettings
from stallscope_correlator.common.settings.kubernetes import KubernetesSettings
from stallscope_correlator.common.settings.prometheus import PrometheusSettings
from stallscope_correlator.common.settings.reports import ReportSettings
from stallscope_correlator.common.settings.retention import RetentionSettings
from stallscope_correlator.common.settings.security import SecuritySettings
from stallscope_correlator.common.settings.slurm import SlurmSettings
from stallscope_correlator.common.settings.sql import SqlSettings
from stallscope_correlator.common.settings.topology import TopologySettings


class CorrelatorSettings(msgspec.Struct, frozen=True):
    data: Path = msgspec.field(default_factory=lambda: platformdirs.user_data_path("stallscope"))
    listen: str = "127.0.0.1:9750"
    insecure: bool = False
    startup_grace_s: Annotated[int, msgspec.Meta(ge=1, le=86_400)] = 600
    hosts: str = ""
    slurm: tuple[SlurmSettings, ...] = ()
    kubernetes: tuple[KubernetesSettings, ...] = ()
    prometheus: PrometheusSettings = PrometheusSettings()
    topology: TopologySettings = TopologySettings()
    sql: SqlSettings = SqlSettings()
    retention: RetentionSettings = RetentionSettings()
    reports: ReportSettings = ReportSettings()
    alerts: AlertSettings = AlertSettings()
    ingest: IngestSettings = IngestSettings()
    bucket: BucketSettings = BucketSettings()
    dask: DaskSettings = DaskSettings()
    security: SecuritySettings = SecuritySettings()

    def __post_init__(self) -> None:
        if self.data.parts[:1] == ("s3:",):
            raise ValueError("`data` must be a local directory. The bucket goes in `url` under [correlator.bucket]")
        try:
            hostlist.expand(self.hosts)
        except UserError as error:
            raise ValueError(f"hosts: {error}") from None
        for name, times in Counter(each.cluster for each in (*self.slurm, *self.kubernetes)).items():
            if times > 1:
                raise ValueError(f"two clusters are called {name!r}")
