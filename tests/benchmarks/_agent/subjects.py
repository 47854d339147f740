"""The subjects that both the agent and node_exporter read, and how each is cut down to them."""

from stallscope_collector import plugins

# node_exporter's collector: the agent's source for that subject, and the seconds between the agent's readings.
SHARED = {
    **dict.fromkeys(("cpu", "meminfo", "vmstat", "pressure"), ("host", 1)),
    "diskstats": ("block", 1),
    "mountstats": ("nfs", 1),
    "netdev": ("ethernet", 1),
    "netstat": ("tcp", 1),
    "infiniband": ("rdma", 1),
    "netclass": ("ethernet", 10),
    "tcpstat": ("tcp_latency", 10),
    "filesystem": ("space", 30),
    **dict.fromkeys(("nvme", "hwmon"), ("nvme", 60)),
    **dict.fromkeys(("dmi", "uname"), ("platform", 60)),
}
EXPORTER_FLAGS = (
    *("--collector.disable-defaults", "--web.disable-exporter-metrics"),
    *(f"--collector.{name}" for name in SHARED),
)


def collectors_due(second):
    """The query of a scrape that reads each subject no more often than the agent does."""
    return [("collect[]", name) for name, (_, period_s) in SHARED.items() if second % period_s == 0]


def other_sources_disabled():
    """The agent's configuration."""
    names = {source.name for source in plugins.collect("stallscope_collector.sources", "SOURCE")}
    others = names - {source for source, _ in SHARED.values()}
    return "".join(f"[agent.sources.{name}]\nenabled = false\n" for name in sorted(others))
