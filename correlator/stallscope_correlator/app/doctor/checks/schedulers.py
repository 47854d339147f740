"""Checks the correlator's last poll of each scheduler. A poll from here would test another account's rights."""

from collections.abc import Iterator

from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult
from stallscope_correlator.common.records.clusters import ClusterState
from stallscope_correlator.common.settings.cluster import ClusterSettings
from stallscope_correlator.incidents.alerts.wording import clock
from stallscope_correlator.store import records

PATIENCE_S = 300


def schedulers(installation: Installation) -> Iterator[CheckResult]:
    if not (clusters := (*installation.settings.slurm, *installation.settings.kubernetes)):
        text = "This configuration has none, so jobs have no owner or team, and their empty GPUs are not seen."
        yield CheckResult("warning", text, "Add [[correlator.slurm]] or [[correlator.kubernetes]].")
        return
    states = {each.cluster: each for each in records.active(installation.snapshot, ClusterState, installation.now)}
    for cluster in clusters:
        yield _finding(cluster, states.get(cluster.cluster), installation.now)


def _finding(settings: ClusterSettings, state: ClusterState | None, now: int) -> CheckResult:
    name = settings.cluster
    if state is None:
        return CheckResult(
            "problem", f"{name} has never been asked.", "Restart the correlator with this configuration."
        )
    if state.status == "failing":
        fix = "Let the correlator's user read it, as docs/schedulers.md says."
        return CheckResult("problem", f"{name} does not answer: {state.detail}", fix)
    if (state.seen_time or 0) < now - settings.period_s - PATIENCE_S:
        text = f"{name} was last asked at {clock(state.seen_time or 0)}."
        return CheckResult("problem", text, "See that the correlator runs, with this configuration.")
    if state.detail:
        return CheckResult("warning", f"{name} answers, but: {state.detail}", "See docs/schedulers.md.")
    return CheckResult("ok", f"{name} ({state.scheduler}) answers.")


CHECK = schedulers
