"""How the correlator's own polls went. Asking the scheduler from here would try another user's rights."""

from collections.abc import Iterator

from stallscope_correlator.alerts.wording import clock
from stallscope_correlator.doctor.finding import Finding
from stallscope_correlator.doctor.installation import Installation
from stallscope_correlator.records.clusters import ClusterState
from stallscope_correlator.settings.cluster import ClusterSettings
from stallscope_correlator.store import records

PATIENCE_S = 300


def schedulers(installation: Installation) -> Iterator[Finding]:
    if not (clusters := (*installation.settings.slurm, *installation.settings.kubernetes)):
        text = "This configuration has none, so jobs have no owner or team, and their empty GPUs are not seen."
        yield Finding("warning", text, "Add [[correlator.slurm]] or [[correlator.kubernetes]].")
        return
    states = {each.cluster: each for each in records.lasting(installation.snapshot, ClusterState, installation.now)}
    for cluster in clusters:
        yield _finding(cluster, states.get(cluster.cluster), installation.now)


def _finding(settings: ClusterSettings, state: ClusterState | None, now: int) -> Finding:
    name = settings.cluster
    if state is None:
        return Finding("problem", f"{name} has never been asked.", "Restart the correlator with this configuration.")
    if state.status == "failing":
        fix = f"Let the correlator's user read it, as docs/{state.scheduler}.md says."
        return Finding("problem", f"{name} does not answer: {state.detail}", fix)
    if (state.seen_time or 0) < now - settings.period_s - PATIENCE_S:
        text = f"{name} was last asked at {clock(state.seen_time or 0)}."
        return Finding("problem", text, "See that the correlator runs, with this configuration.")
    if state.detail:
        return Finding("warning", f"{name} answers, but: {state.detail}", f"See docs/{state.scheduler}.md.")
    return Finding("ok", f"{name} ({state.scheduler}) answers.")


CHECK = schedulers
