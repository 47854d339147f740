"""Checks that topology files can be read and cover the GPU nodes. Without them, no shared part can be blamed."""

from collections.abc import Iterator

from stallscope_collector import hostlist
from stallscope_collector.errors import UserError
from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult, UncheckedError, on_nodes
from stallscope_correlator.common.records.wiring import Wiring
from stallscope_correlator.incidents.alerts.wording import count
from stallscope_correlator.inputs.topology import files
from stallscope_correlator.store import node_names, records

_INVENTORY = "List them in an inventory (docs/topology.md)"
FIXES = {
    "leaf": "Name Slurm's topology.conf, or the output of ibnetdiscover, in `files` under [correlator.topology].",
    "rack": f"{_INVENTORY}.",
    "feed": f"{_INVENTORY}, by node or by rack.",
}


def topology(installation: Installation) -> Iterator[CheckResult]:
    yield from _unreadable_files(installation)
    short_name = node_names.known(installation.snapshot).short
    trial = set(map(short_name, hostlist.expand(installation.settings.hosts)))
    nodes = [row["node"] for row in installation.rows("gpu_nodes") if not trial or short_name(row["node"]) in trial]
    if len(nodes) < 2:
        raise UncheckedError("Fewer than two nodes with GPUs are known, so they share no part.")
    wiring = records.active(installation.snapshot, Wiring, installation.now)
    for kind, fix in FIXES.items():
        placed = {short_name(each.node) for each in wiring if each.kind == kind}
        if unplaced := [node for node in nodes if short_name(node) not in placed]:
            yield on_nodes("warning", f"no {kind} is known, so none can be blamed.", unplaced, fix)
        else:
            yield CheckResult("ok", f"The {kind} of each of {count(len(nodes), 'node')} is known.")


def _unreadable_files(installation: Installation) -> Iterator[CheckResult]:
    for path in files.matching(installation.settings.topology.files):
        try:
            files.read(path)
        except (UserError, OSError) as error:
            yield CheckResult("problem", str(error), "Correct the file. Its last good wiring is kept meanwhile.")


CHECK = topology
