"""Checks the followed Prometheus server, and says what its exporters could add."""

from collections.abc import Iterator

from stallscope_correlator.app.doctor import causes
from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult, on_nodes
from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.incidents.alerts.wording import clock, count
from stallscope_correlator.store import node_names, records

_FIELDS = "Start dcgm-exporter with `-f dcgm-counters.csv`, from deploy/."
_NODE_EXPORTER = "Scrape node_exporter there, under the same node name or address."
FIXES = {
    "gpus": "A card that is split by MIG gives a verdict only with the exporter's job or pod labels.",
    "job_labels": "Switch on the GPU exporter's Kubernetes or Slurm job mapping.",
    "gpu_activity": _FIELDS,
    "clock_reasons": _FIELDS,
    "gpu_health": _FIELDS,
    "node_pressure": f"{_NODE_EXPORTER} Boot with psi=1.",
    "pressure": "Scrape cAdvisor or the kubelet, with its pressure metrics.",
    "file_system_counters": "For NFS, start node_exporter with --collector.mountstats. Others need the agent.",
    "disks": _NODE_EXPORTER,
    "tcp": _NODE_EXPORTER,
    "rdma": f"{_NODE_EXPORTER} A node without RDMA ports has none to give.",
    "node_power": "Scrape ipmi_exporter, with its dcmi collector and the node's name in the label `node`.",
}
_HINDERS = {"job_labels": "telling apart the jobs that share a node", "node_power": "the reports of power"}


def prometheus(installation: Installation) -> Iterator[CheckResult]:
    if not (url := installation.settings.prometheus.base_url) and not installation.snapshot.manifest.scraping.lag_s:
        return
    manifest, server = installation.snapshot.manifest, url or "Prometheus"
    if (until := manifest.scraping.until) < installation.now - manifest.silent_after_s:
        text = (
            f"{server} has given no GPU series since {clock(until)}." if until else f"{server} has not been read yet."
        )
        yield CheckResult("problem", text, "The correlator's log says why. See that it runs with this configuration.")
        return
    nodes = installation.scraped_signals
    yield CheckResult("ok", f"{server} answers, for {count(len(nodes), 'node')} without an agent.")
    short = node_names.known(installation.snapshot).short
    listed = {short(each.node) for each in records.active(installation.snapshot, NodeState)}
    if unlisted := [node for node in nodes if listed and short(node) not in listed]:
        fix = "Set `node_label` to the label that has the scheduler's names, or `selector` to leave them out."
        yield on_nodes("warning", "in Prometheus, but in no scheduler.", unlisted, fix)
    for signal, fix in FIXES.items():
        if lacking := [node for node, measured in nodes.items() if measured[signal] is False]:
            hindered = _HINDERS.get(signal) or ", ".join(causes.hindered_by(signal, causes.SCRAPED_NEEDS))
            yield on_nodes("warning", f"`{signal}` is not exported, which hinders {hindered}.", lacking, fix)


CHECK = prometheus
