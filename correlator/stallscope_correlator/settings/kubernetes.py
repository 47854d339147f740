from stallscope_correlator.settings.cluster import ClusterSettings


class KubernetesSettings(ClusterSettings, frozen=True, kw_only=True):
    """One `[[correlator.kubernetes]]`."""
