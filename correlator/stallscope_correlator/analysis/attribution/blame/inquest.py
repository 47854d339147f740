"""Answers the inquiries of one step of analysis."""

from functools import cache

import polars as pl
from msgspec.structs import replace

from stallscope_correlator.analysis.attribution.blame import Blame, Inquiry
from stallscope_correlator.analysis.attribution.blame.cover import LEAST_EXPLAINED, Part, share_of, shared_by
from stallscope_correlator.analysis.attribution.blame.fleet import WINDOW_S, Fleet, show_history
from stallscope_correlator.analysis.attribution.causes import FABRIC, Trail
from stallscope_correlator.analysis.attribution.workspace import Workspace, job_name

AS_TROUBLED = 0.25
"""A device has the trouble from this share of what the job's worst has."""
NODE_VOTES, SHARED_VOTES, WITNESSED_VOTES = 1.5, 2, 4


class Inquest:
    def __init__(self, workspace: Workspace) -> None:
        # Jobs that stall together ask the same.
        self._held = cache(lambda until: workspace.frame("blame/held", since=until - WINDOW_S, until=until))
        self._fleet = cache(lambda family, kinds, until: Fleet(workspace, family, kinds, until))
        self._show_history = cache(lambda: show_history(workspace))

    def answer(self, job: str, inquiry: Inquiry) -> Blame:
        trail, suspect = inquiry.finding.trail, inquiry.finding.suspect
        if not (trail or suspect):
            return Blame()
        held = self._held(inquiry.until).filter(job=job)
        if trail:
            self._show_history()
            trouble = _Trouble(self._fleet(trail.family, trail.kinds, inquiry.until), trail, job, set(held["node"]))
            if trouble.own:
                return trouble.blame(inquiry.began)
        if not suspect:
            return Blame()
        node, gpus = suspect.rpartition(" on ")[2], held.filter(place=suspect)["gpu"]
        return Blame("gpu", gpus[0], [node]) if len(gpus) else Blame("node", node, [node])


class _Trouble:
    """One job's trouble, and where else in the fleet it shows."""

    def __init__(self, fleet: Fleet, trail: Trail, job: str, nodes: set[str]) -> None:
        self._fleet, self._trail, self._job, self._job_nodes = fleet, trail, job, nodes
        witnesses = fleet.devices.with_columns(
            excess=pl.col(trail.gauge).cast(pl.Float64) - trail.normal,
            is_own=pl.col("holder").eq(job).fill_null(pl.col("node").is_in(nodes)),
        ).filter(pl.col("excess").is_finite())
        worst = pl.col("excess").filter("is_own").max()
        troubled = witnesses.filter(pl.col("excess") >= AS_TROUBLED * worst, worst > 0)
        self._own_rows = troubled.filter("is_own").sort("excess", descending=True, maintain_order=True)
        self._witnesses, self._troubled = set(witnesses["device"]), set(troubled["device"])
        self._nodes = sorted(set(self._own_rows["node"]))
        self.own: dict[int, float] = dict(self._own_rows.select("device", "excess").iter_rows())

    def blame(self, began: int) -> Blame:
        for part, story in self._fleet.alarms.items():
            if self._lies_under(part):
                return Blame(*part, self._nodes, WITNESSED_VOTES, origin=story)
        parts = {part: members & self._witnesses for part, members in self._fleet.parts.items()}
        found = shared_by(parts, self._troubled, self.own)
        if self._trail.kinds == FABRIC and (above := self._above_the_leaves(found, began)):
            return above
        if not found:
            return self._scattered()
        if not (blame := Blame(*found, self._nodes, NODE_VOTES if found.kind == "node" else 1)).is_shared:
            return replace(blame, nodes=[self._fleet.devices["node"][min(parts[found])]])
        inside, outside = parts[found], self._witnesses - parts[found]
        evidence = (
            f"the trouble shows on {len(inside & self._troubled)} of {len(inside)} busy {self._trail.family} of "
            f"{found.kind} {found.name}"
        ) + (f", and on {len(outside & self._troubled)} of {len(outside)} others" if outside else "")
        return self._with_aggressor(replace(blame, votes=SHARED_VOTES, evidence=[evidence]), found, began)

    def _above_the_leaves(self, found: Part | None, began: int) -> Blame | None:
        """Nodes cannot tell which way their traffic leaves a leaf. The switches can."""
        bad = self._fleet.bad_uplinks
        for spine in sorted({uplink.spine for uplink in bad if uplink.spine}):
            leaves = [Part("leaf", uplink.leaf) for uplink in bad if uplink.spine == spine]
            if len(leaves) > 1 and self._lies_under(*leaves):
                story = f"it is above the one bad uplink of each of {len(leaves)} leaves"
                return Blame("spine", spine, self._nodes, WITNESSED_VOTES, story)
        for uplink in bad if not found or found.kind in ("port", "node", "leaf") else ():
            if self._lies_under(leaf := Part("leaf", uplink.leaf)):
                blame = Blame("uplink", uplink.name, self._nodes, WITNESSED_VOTES, uplink.story)
                return self._with_aggressor(blame, leaf, began)
        return None

    def _lies_under(self, *parts: Part) -> bool:
        members = {device for part in parts for device in self._fleet.parts.get(part, ())}
        return share_of(self.own, members) >= LEAST_EXPLAINED

    def _scattered(self) -> Blame:
        """One bad link shows at both ends. What most of a job's hosts have is the job's own doing."""
        if len(self.own) <= 2 and (len(self._nodes) < len(self._job_nodes) or len(self._job_nodes) == 1):
            worst = self._own_rows.row(0, named=True)
            return Blame(worst["kind"], worst["part"], [worst["node"]])
        is_its_own = self._trail.family == "hosts" and len(self._nodes) > len(self._job_nodes) / 2
        return Blame(nodes=[] if is_its_own else self._nodes)

    def _with_aggressor(self, blame: Blame, part: Part, began: int) -> Blame:
        for job, share in self._fleet.aggressors(part, began):
            if job != self._job:
                evidence = f"job {job_name(job)} has taken {share:.0%} of its traffic"
                return replace(blame, aggressor=job_name(job), evidence=[*blame.evidence, evidence])
        return blame
