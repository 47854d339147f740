from stallscope_correlator.settings.cluster import ClusterSettings


class SlurmSettings(ClusterSettings, frozen=True, kw_only=True):
    """One `[[correlator.slurm]]`."""
