"""Names the rank that a hang or a straggler waits for, by NCCL's status or else by Python stacks."""

from collections.abc import Callable

from msgspec.structs import replace

from stallscope_collector import hostlist
from stallscope_correlator.analysis.causes.rule import Rule
from stallscope_correlator.analysis.culprits import stacks
from stallscope_correlator.analysis.culprits.blame import Blame
from stallscope_correlator.analysis.culprits.rank_reports import Place, RankReports, Row

CAUSES = "hang", "straggler"
TABLES = "nccl_status", "rank_stack"
STATUSES = {"dead": "missing", "unresponsive": "missing", "failed": "failed", "behind": "behind"}
"""The worst first, each with the column of `nccl_status` that counts it. A `blocked` rank only waits for others."""
MOST_LISTED = 16
"""`nccl_rank` has no more, so with this many there may be others."""
STOPPED_VOTES = 8
"""It outweighs all the searches that were made before the report came."""
SEEN_DIRECTLY = "gpus_in_use", "stopped_ranks"
"""A rank that has exited or been stopped is the culprit, wherever the others' stacks are."""

GpuName = Callable[[str, str], str]


def with_ranks(blame: Blame, rule: Rule, reports: RankReports, gpu_name: GpuName) -> Blame:
    """`blame` is what the job's signals show."""
    lines, suspects = [], list[Place]()
    if status := reports.status:
        worst = _worst(reports.odd_ranks)
        places = [reports.place_of_nccl_rank(row) for row in worst]
        count = max(len(worst), status[STATUSES[worst[0]["status"]]] or 0) if len(worst) == MOST_LISTED else len(worst)
        lines += _nccl_lines(status, worst, places, count)
        # Where most ranks are behind, it is the few that have run ahead.
        is_most = bool(worst) and worst[0]["status"] == "behind" and 2 * count > (status["ranks"] or 0)
        suspects = [] if is_most or count > len(worst) else places
    if groups := stacks.grouped(reports.stacks):
        lines.append(stacks.sentence(groups))
        if not suspects and not (rule.search and rule.search.signal in SEEN_DIRECTLY):
            suspects = [reports.place_of_stack(row) for row in stacks.holding_up(groups)]
    if suspects:
        named = _naming(suspects, gpu_name)
        if rule.cause == "hang" and (named.nodes or not blame.part):
            blame = replace(named, summary="hung: waiting for {part}", votes=STOPPED_VOTES)
        # In a job that still moves, any rank can be behind for an instant, so that overrules no measurement.
        elif not blame.part or blame.part == named.part:
            blame = replace(named, summary="waiting for {part}")
    return replace(blame, ranks=lines)


def _worst(rows: list[Row]) -> list[Row]:
    return next((alike for status in STATUSES if (alike := [row for row in rows if row["status"] == status])), [])


def _naming(places: list[Place], gpu_name: GpuName) -> Blame:
    ranks, nodes = stacks.named_ranks([each.rank for each in places]), sorted({p.node for p in places if p.node})
    node, gpu = places[0].node, places[0].gpu
    if node and gpu and len(places) == 1:
        return Blame("gpu", gpu, nodes, f"{ranks} ({gpu_name(gpu, node)})", stands_out=True)
    if node and all(each.node == node for each in places):
        return Blame("node", node, nodes, f"{ranks} on {node}", stands_out=True)
    return Blame(nodes=nodes, name=f"{ranks} {_where(places)}")


def _where(places: list[Place]) -> str:
    hosts = sorted({each.node or each.address or "?" for each in places})
    return f"on {hostlist.compress(hosts)}" if len(hosts) <= stacks.MOST_RANKS else f"on {len(hosts)} nodes"


def _nccl_lines(status: Row, worst: list[Row], places: list[Place], count: int) -> list[str]:
    if not worst:
        is_even = status["ranks"] and not any(status[column] for column in STATUSES.values())
        return [f"NCCL reports that all {status['ranks']:,} ranks answer, and that none is behind"] if is_even else []
    who = f"{stacks.named_ranks([each.rank for each in places])} {_where(places)}"
    who = f"{who} {'is' if count == 1 else 'are'}" if count == len(worst) else f"{count:,} ranks are"
    state, furthest = worst[0]["status"], max(worst, key=lambda row: row["behind_by"] or 0)
    if state == "behind" and (calls := furthest["behind_by"]):
        state = f"behind by {calls:,} {furthest['operation'] or 'collective'} call{'s' * (calls > 1)}"
    return [f"NCCL reports that {who} {'in error' if state == 'failed' else state}"]
