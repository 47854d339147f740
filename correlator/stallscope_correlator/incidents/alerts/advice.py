"""Suggests what to check and what to do about an incident. stallscope prints commands, and never runs them."""

import shlex
from collections.abc import Mapping
from typing import Any

import msgspec

from stallscope_collector import hostlist
from stallscope_correlator.common.records.clusters import SIMULATED
from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.incidents.alerts.actions import ACTIONS, OWNER_ACTIONS, PART_ACTIONS
from stallscope_correlator.incidents.alerts.wording import one_line
from stallscope_correlator.incidents.node_status import Outage

SURE = 0.7
TCP_CHECK = ["ss", "--tcp", "--info", "--numeric", "state", "established"]
CHECKS_BY_PART = {
    "nvlink_domain": ["nvidia-smi", "nvlink", "--status"],
    "endpoint": TCP_CHECK,
}


class Culprit(msgspec.Struct, frozen=True, kw_only=True):
    kind: str
    """A kind of part, or `nodes` if they share none that is known."""
    name: str
    nodes: list[str]
    """As their scheduler calls them."""
    scheduler: str | None = None
    model: str | None = None
    serial: str | None = None
    pci_address: str | None = None


class Advice(msgspec.Struct, frozen=True):
    confirm: str
    """A command that only reads."""
    action: str
    command: str | None = None
    """It takes the culprit's node out of service."""
    resume: str | None = None
    """It returns the node to service after its repair."""


def culprit(incident: Incident, listed: Mapping[str, Any], gpu: Mapping[str, Any]) -> Culprit | None:
    """`listed` has each node's name at its scheduler, and that scheduler."""
    if not (incident.part or incident.nodes):
        return None
    known = [listed.get(node) or (node, None) for node in incident.nodes]
    nodes = [name for name, _ in known]
    scheduler = "slurm" if incident.cluster == SIMULATED else known[0][1] if known else None
    name = incident.part or hostlist.compress(nodes)
    return Culprit(kind=incident.part_kind or "nodes", name=name, nodes=nodes, scheduler=scheduler, **gpu)


def advise(
    incident: Incident, culprit: Culprit | None, job: str | None, outage: Outage | None = None, aggressor: str = ""
) -> Advice:
    """`outage` is that of the culprit's node, and `aggressor` names the job that caused it with its owner."""
    confirm, action = _quoted(_check(incident, culprit, job)), ACTIONS.get(incident.cause, ACTIONS["unknown"])
    action = PART_ACTIONS.get(incident.part_kind or "", action)
    if incident.chronic:
        action = OWNER_ACTIONS.get(incident.cause, action)
    elif incident.is_one_jobs_own and incident.phase == "jobs_ended" and incident.cause in OWNER_ACTIONS:
        action = f"The job has ended. For its next run: {OWNER_ACTIONS[incident.cause]}"
    if aggressor:
        action = f"Job {aggressor} takes most of the traffic: talk to its owner first. {action}"
    if "filling_file_system" in incident.risks:
        return Advice(confirm, "Free space or inodes on the file system before writes fail.")
    is_local = culprit and culprit.kind in ("gpu", "node", "port") and len(culprit.nodes) == 1
    if not (culprit and is_local) or incident.is_one_jobs_own or incident.cause == "unmeasured":
        return Advice(confirm, action)
    if outage and not outage.returned_time:
        return Advice(confirm, f"Repair {outage.node}, then return it to service.", resume=_resume(culprit))
    if outage and not outage.relapse_time:
        return Advice(
            confirm, "Nothing: the repair has held." if outage.is_proven else "Let it run. Only load proves a repair."
        )
    sure = incident.risks or (incident.confidence or 0) >= SURE
    take = "Take" if sure else "The evidence is indirect. Only if the check agrees, take"
    action = f"{take} {culprit.nodes[0]} out of service."
    return Advice(confirm, action, _drain(culprit, f"stallscope {incident.id}: {incident.cause}"))


def _check(incident: Incident, culprit: Culprit | None, job: str | None) -> list[str]:
    node = culprit.nodes[0] if culprit and culprit.nodes else None
    if incident.part_kind == "job":
        job = incident.part
    elif culprit and node and not incident.is_one_jobs_own:
        # ssh hands its arguments to a second shell.
        return ["ssh", "--", node, _quoted(_check_on_node(incident, culprit))]
    if job:
        return ["stallscope", "explain", *(["--"] if job.startswith("-") else []), job]
    return ["stallscope", "incidents", incident.id]


def _check_on_node(incident: Incident, culprit: Culprit) -> list[str]:
    is_amd = any(word in (culprit.model or "") for word in ("AMD", "Instinct"))
    match incident.cause, culprit.kind:
        case "unmeasured", _:
            return ["stallscope-agent", "check"]
        case _, "gpu":
            return ["amd-smi", "metric"] if is_amd else ["nvidia-smi", "-q", "-i", culprit.name]
        case _, kind if kind in CHECKS_BY_PART:
            return CHECKS_BY_PART[kind]
        case "network", "port":
            device = culprit.name.partition("/")[2]
            is_rdma = device.startswith(("mlx", "hfi", "bnxt_re", "irdma", "roce", "rdmap"))
            return ["rdma", "statistic", "show", "link", f"{device}/1"] if is_rdma else ["ethtool", "-S", device]
        case "network", _:
            return TCP_CHECK if "rdma" in incident.not_measured else ["rdma", "statistic", "show"]
        case "storage", "node" if not incident.risks:
            return ["iostat", "-x", "1", "3"]
        case "storage" | "checkpoint", _:
            return ["timeout", "10", "df", "-h"]
        case "thermal" | "power", _:
            return ["sudo", "ipmitool", "sdr", "elist"]
        case "hardware", _:
            return ["journalctl", "-k", "-p", "warning", "--since", f"@{(incident.start_time or 0) - 60}"]
        case _:
            return ["top", "-b", "-n", "1"]


def _drain(culprit: Culprit, reason: str) -> str | None:
    [node] = culprit.nodes
    match culprit.scheduler:
        case "slurm":
            return _quoted(["scontrol", "update", f"NodeName={node}", "State=DRAIN", f"Reason={reason}"])
        case "kubernetes":
            return _quoted(["kubectl", "cordon", node])
        case _:
            return None


def _resume(culprit: Culprit) -> str | None:
    [node] = culprit.nodes
    commands = {
        "slurm": ["scontrol", "update", f"NodeName={node}", "State=RESUME"],
        "kubernetes": ["kubectl", "uncordon", node],
    }
    return _quoted(commands[culprit.scheduler]) if culprit.scheduler in commands else None


def _quoted(words: list[str]) -> str:
    return shlex.join(map(one_line, words))
