"""Parses the controller's jobs, as `squeue --json` and slurmrestd give them in any version."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, Literal

from stallscope_correlator.common.records.jobs import JobState
from stallscope_correlator.inputs.schedulers.slurm import gres, values
from stallscope_correlator.inputs.schedulers.slurm.attempts import SlurmAttempt
from stallscope_correlator.inputs.schedulers.slurm.gres import Gres
from stallscope_correlator.inputs.schedulers.slurm.values import number, text

HELD = frozenset({"REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT"})
IN_TRANSIT = frozenset({"COMPLETING", "RESIZING", "REQUEUED"})
SHELLS = frozenset({"", "sh", "bash", "zsh", "fish", "csh", "tcsh", "ksh"})
FIELDS = (
    *("job_id", "job_state", "state_reason", "exit_code", "step_id", "name", "user_name", "account", "partition"),
    *("qos", "submit_time", "start_time", "end_time", "resize_time", "batch_flag", "command"),
    *("suspend_time", "pre_sus_time"),
    *("array_job_id", "array_task_id", "array_task_string", "het_job_id", "het_job_offset"),
    *("nodes", "node_count", "tasks", "sockets_per_node", "gres_detail", "tres_alloc_str", "tres_req_str"),
    *("tres_per_job", "tres_per_node", "tres_per_task", "tres_per_socket"),
)
"""All that is read of a job. The rest is most of a reply."""


def attempt(job: Mapping[str, Any]) -> SlurmAttempt:
    """Its state is `unknown` between two states, when the controller's times cannot be trusted."""
    if not (job.get("job_id") and job.get("job_state") and number(job.get("submit_time"))):
        raise ValueError("a job lacks its id, its state or its submit time")
    state, nodes = _state(values.words(job["job_state"])), values.nodes(job.get("nodes"))
    # Accounting begins a new record at a resize, and dates it from then.
    resized = number(job.get("resize_time"))
    start = (resized or number(job.get("start_time"))) if nodes and state not in ("pending", "unknown") else None
    submit = resized or number(job["submit_time"])
    is_over = state not in ("pending", "running", "suspended", "unknown")
    changed, ran_s = _suspension(job, state, start)
    node_count = len(nodes) if start else number(job.get("node_count"))
    return SlurmAttempt(
        job=str(job["job_id"]),
        state=state,
        submit=submit,
        start=start or None,
        end=max(number(job.get("end_time")) or 0, start or submit or 0) if is_over else None,
        shown_as=values.shown_as(
            number(job.get("array_job_id")),
            job.get("array_task_string") or number(job.get("array_task_id")),
            number(job.get("het_job_id")),
            number(job.get("het_job_offset")),
        ),
        name=job.get("name") or None,
        kind=_kind(job),
        owner=job.get("user_name") or None,
        account=job.get("account") or None,
        partition=job.get("partition") or None,
        qos=text(job.get("qos")),
        reason=text(job.get("state_reason")),
        exit_status=values.json_exit_status(job.get("exit_code")),
        nodes=nodes if start else (),
        node_count=node_count,
        total=_total(job, node_count or 1),
        by_node=tuple(map(gres.from_gres, job.get("gres_detail") or ())) if start and not is_over else (),
        sluid=text((job.get("step_id") or {}).get("sluid")) if not resized else None,
        changed=changed,
        ran_s=ran_s,
    )


def _state(words: list[str]) -> JobState:
    if not words or words[0] in IN_TRANSIT or "COMPLETING" in words:
        return "unknown"
    return "pending" if words[0] in HELD or "CONFIGURING" in words else values.state(words[0])


def _suspension(job: Mapping[str, Any], state: JobState, start: int | None) -> tuple[int | None, int | None]:
    """When it was last suspended or resumed, and for how long it had run by then. squeue's text has only the latter."""
    changed, ran_s = number(job.get("suspend_time")) or None, number(job.get("pre_sus_time")) or 0
    if start is None or (state != "suspended" and (changed is None or changed < start)):
        return None, None
    return changed, ran_s


def _kind(job: Mapping[str, Any]) -> Literal["batch", "interactive"]:
    """salloc has no command, and srun has the one that it runs."""
    program = PurePath((text(job.get("command")) or "").partition(" ")[0]).name
    return "interactive" if not job.get("batch_flag") and program in SHELLS else "batch"


def _total(job: Mapping[str, Any], node_count: int) -> tuple[Gres, ...]:
    """Where the site keeps no account of GPUs, the request still names them."""
    if counted := gres.from_tres(job.get("tres_alloc_str") or job.get("tres_req_str") or ""):
        return counted
    sockets = node_count * (number(job.get("sockets_per_node")) or 1)
    for per, times in ("job", 1), ("node", node_count), ("task", number(job.get("tasks")) or 1), ("socket", sockets):
        if asked := gres.from_gres(job.get(f"tres_per_{per}") or ""):
            return tuple(each._replace(amount=each.amount * times) for each in asked)
    return ()
