"""Answers the inquiries of one step of analysis."""

import polars as pl
from msgspec.structs import replace

from stallscope_correlator.attribution.blame import Blame, Inquiry
from stallscope_correlator.attribution.blame.cover import LEAST_EXPLAINED, share_of, shared_by
from stallscope_correlator.attribution.blame.fleet import Fleet
from stallscope_correlator.attribution.causes import Trail
from stallscope_correlator.attribution.workspace import Workspace, job_name

AS_TROUBLED = 0.25
"""A device has the trouble from this share of what the job's worst has."""
NODE_VOTES, SHARED_VOTES, WITNESSED_VOTES = 1.5, 2, 4
MEMORY_S = 900
"""How far back a part's own readings are compared."""
AGGRESSOR_WITHIN_S = 40
SLOW_TABLES = ("cooling", "circuit", "environment", "node_power", "switch_port")


class Inquest:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._fleets: dict[tuple[object, ...], Fleet] = {}

    def answer(self, job: str, inquiry: Inquiry) -> Blame:
        finding = inquiry.finding
        if not (finding.trail or finding.suspect):
            return Blame()
        held = self._workspace.frame("blame/held", job=job, since=inquiry.since, until=inquiry.until)
        if finding.trail and (blame := self._follow(finding.trail, job, set(held["node"]), inquiry)):
            return blame
        if not finding.suspect:
            return Blame()
        node = finding.suspect.rpartition(" on ")[2]
        gpus = held.filter(place=finding.suspect)["gpu"]
        return Blame("gpu", gpus[0], [node]) if len(gpus) else Blame("node", node, [node])

    def _follow(self, trail: Trail, job: str, nodes: set[str], inquiry: Inquiry) -> Blame | None:
        fleet = self._fleet(trail, inquiry)
        devices = fleet.devices.with_columns(trouble=pl.col(trail.gauge).cast(pl.Float64)).drop_nulls("trouble")
        jobs_own = devices.filter(pl.col("holder").eq(job).fill_null(pl.col("node").is_in(nodes)))
        worst = jobs_own.top_k(1, by="trouble").to_dicts()
        if not worst or not worst[0]["trouble"] > trail.normal:
            return None
        has_trouble = pl.col("trouble") >= trail.normal + AS_TROUBLED * (worst[0]["trouble"] - trail.normal)
        troubled, own = set(devices.filter(has_trouble)["device"]), jobs_own.filter(has_trouble)
        own_devices, own_nodes = dict(own.select("device", "trouble").iter_rows()), sorted(set(own["node"]))
        witnesses = set(devices["device"])
        parts = {part: members & witnesses for part, members in fleet.parts.items()}

        for part, story in fleet.alarms.items():
            if share_of(own_devices, parts[part]) >= LEAST_EXPLAINED:
                return Blame(*part, own_nodes, WITNESSED_VOTES, origin=story)
        if not (found := shared_by(parts, troubled, own_devices)):
            if len(own_devices) <= 2 and len(own_nodes) < len(nodes) + (len(nodes) == 1):
                return Blame(worst[0]["kind"], worst[0]["part"], [worst[0]["node"]])
            return Blame(nodes=[] if trail.family == "hosts" and len(own_nodes) > len(nodes) / 2 else own_nodes)
        blame = Blame(*found, own_nodes, NODE_VOTES if found.kind == "node" else 1)
        if not blame.is_shared:
            return replace(blame, nodes=sorted(set(fleet.devices[sorted(parts[found])]["node"])))
        members = parts[found]
        evidence = [
            f"the trouble shows on {len(members & troubled)} of {len(members)} busy {trail.family} of {found.kind} "
            f"{found.name}, and on {len(troubled - members)} of {len(devices) - len(members)} others"
        ]
        blame = replace(blame, votes=SHARED_VOTES, evidence=evidence)
        return self._with_uplink(
            self._with_aggressor(blame, trail, fleet.devices[sorted(members)], job, inquiry), inquiry
        )

    def _fleet(self, trail: Trail, inquiry: Inquiry) -> Fleet:
        if not self._fleets:
            self._workspace.show((*SLOW_TABLES, "wiring", "parts"), lookback_s=MEMORY_S)
            self._workspace.show(("rdma_port", "mount"), lookback_s=2 * AGGRESSOR_WITHIN_S)
            self._workspace.set(memory_s=MEMORY_S)
        key = trail.family, trail.kinds, inquiry.since, inquiry.until
        if key not in self._fleets:
            self._fleets[key] = Fleet(self._workspace, *key)
        return self._fleets[key]

    def _with_aggressor(self, blame: Blame, trail: Trail, members: pl.DataFrame, job: str, inquiry: Inquiry) -> Blame:
        if trail.family not in ("ports", "mounts") or inquiry.until - inquiry.began > AGGRESSOR_WITHIN_S:
            return blame
        self._workspace.register("members", members)
        self._workspace.run(f"blame/flows/{trail.family}")
        times = {"began": inquiry.began, "since": inquiry.since, "until": inquiry.until}
        for aggressor, share in self._workspace.frame("blame/aggressor", job=job, **times).iter_rows():
            evidence = f"job {job_name(aggressor)} has taken {share:.0%} of its traffic"
            return replace(blame, aggressor=job_name(aggressor), evidence=[*blame.evidence, evidence])
        return blame

    def _with_uplink(self, blame: Blame, inquiry: Inquiry) -> Blame:
        if (
            blame.kind == "leaf"
            and len(bad := self._workspace.frame("blame/uplinks", switch=blame.part, until=inquiry.until)) == 1
        ):
            uplink, story = bad.row(0)
            return replace(blame, kind="uplink", part=uplink, origin=story, votes=WITNESSED_VOTES)
        return blame
