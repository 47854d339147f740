"""Parses Slurm's accounting records, from `sacct` text or JSON.

A job without `gpus` is a CPU job if other jobs of its cluster have GPUs, and unknown if none has: a site may leave
`gres/gpu` out of its accounts. Shards are the exception. Accounting does not say how many make a GPU, so without
`shards` such a job has a `gpu_model`, but no `gpus` and no grants.
"""

from collections.abc import Callable, Mapping
from typing import Any

from stallscope_collector.clock import DAY
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.inputs.schedulers.slurm import gres, values
from stallscope_correlator.inputs.schedulers.slurm.attempts import NO_SHARDS, ShardsPerGpu, SlurmAttempt
from stallscope_correlator.inputs.schedulers.slurm.values import number, text

LONGEST_RUN_S = 180 * DAY
ROUNDING_S = 60
"""A spreadsheet often saves times without their seconds."""
INTERACTIVE_NAME = "interactive"  # What salloc calls a shell.


def from_fields(
    fields: Mapping[str, str], cluster: str, moment: Callable[[str], int | None], shards: ShardsPerGpu = NO_SHARDS
) -> tuple[Job, list[Grant]] | None:
    """One row, by lower-case column names. None for a step. Raises `ValueError` with the reason."""
    attempt = row_attempt(fields, moment)
    return attempt.records(cluster or fields.get("cluster", ""), shards) if attempt else None


def from_json(job: Mapping[str, Any], cluster: str, shards: ShardsPerGpu = NO_SHARDS) -> tuple[Job, list[Grant]]:
    """One entry of `jobs`, of any version. Raises `ValueError` with the reason."""
    return json_attempt(job).records(cluster or job.get("cluster") or "", shards)


def row_attempt(fields: Mapping[str, str], moment: Callable[[str], int | None]) -> SlurmAttempt | None:
    cell = fields.get
    shown, job = cell("jobid", ""), cell("jobidraw") or cell("jobid", "")
    if "." in job or "." in shown:
        return None
    if not job[:1].isdecimal():
        raise ValueError(f"{job[:40]!r} is not a job id" if job else "it has no JobID")
    submit, start, end = (moment(time) if (time := text(cell(name))) else None for name in ("submit", "start", "end"))
    attempt = SlurmAttempt(
        job=job,
        state=values.state(cell("state", "")),
        submit=submit,
        start=None if cell("nodelist") == "None assigned" else start,
        end=end,
        shown_as=shown if shown and shown != job else None,
        name=cell("jobname") or None,
        owner=cell("user") or None,
        account=cell("account") or None,
        partition=cell("partition") or None,
        qos=cell("qos") or None,
        reason=text(cell("reason")),
        exit_status=values.exit_status(cell("exitcode", "")),
        nodes=values.nodes(cell("nodelist")),
        node_count=_whole(cell("nnodes") or cell("allocnodes") or ""),
        total=gres.from_tres(cell("alloctres") or cell("reqtres") or "") or gres.from_gres(cell("allocgres", "")),
        sluid=text(cell("originalsluid") or cell("sluid")),
    )
    elapsed = _whole(cell("elapsedraw", "")) if "elapsedraw" in fields else values.duration(cell("elapsed", ""))
    if "start" not in fields and end and elapsed:
        attempt.start = end - elapsed
    limit = None if end else (_whole(cell("timelimitraw", "")) or 0) * 60 or values.duration(cell("timelimit", ""))
    return _with_run_time(_settled(attempt, elapsed, limit), elapsed, values.duration(cell("suspended", "")))


def json_attempt(job: Mapping[str, Any]) -> SlurmAttempt:
    try:
        time = job["time"]
        elapsed, limit_s = number(time.get("elapsed")), (number(time.get("limit")) or 0) * 60
        return _with_run_time(_settled(_from_json(job), elapsed, limit_s), elapsed, number(time.get("suspended")))
    except KeyError as error:
        raise ValueError(f"it has no {error}, so it is not from `sacct --json`") from None
    except (TypeError, AttributeError):
        raise ValueError("it is not shaped like a job from `sacct --json`") from None


def _from_json(job: Mapping[str, Any]) -> SlurmAttempt:
    time, array, het, tres = job["time"], job.get("array") or {}, job.get("het") or {}, job.get("tres") or {}
    counted = tres.get("allocated") or tres.get("requested") or []
    nodes, state = values.nodes(job.get("nodes")), values.words(job["state"]["current"])
    status = values.json_exit_status(job.get("exit_code"))
    return SlurmAttempt(
        job=str(int(job["job_id"])),
        state="requeued" if {"REQUEUED", "RESIZING"} & set(state) else values.state(" ".join(state)),
        submit=number(time.get("submission")) or None,
        start=(number(time.get("start")) or None) if nodes else None,
        end=number(time.get("end")) or None,
        shown_as=values.shown_as(
            array.get("job_id"), number(array.get("task_id")), het.get("job_id"), number(het.get("job_offset"))
        ),
        name=job.get("name") or None,
        owner=job.get("user") or None,
        account=job.get("account") or None,
        partition=job.get("partition") or None,
        qos=job.get("qos") or None,
        reason=text(job["state"].get("reason")),
        exit_status=(None, None) if "FAILED" in state and status == (0, 0) else status,  # 22.05 loses the code.
        nodes=nodes,
        node_count=number(job.get("allocation_nodes")),
        total=gres.from_tres(",".join(f"gres/{t['name']}={t['count']}" for t in counted if t["type"] == "gres")),
        sluid=text(job.get("original_sluid") or job.get("sluid")),
    )


def _settled(attempt: SlurmAttempt, elapsed: int | None, limit_s: int | None) -> SlurmAttempt:
    """Make the times agree with the state, whichever of them the record lacks."""
    if attempt.name == INTERACTIVE_NAME:
        attempt.kind = "interactive"
    if attempt.state == "pending":
        attempt.start = None
    if attempt.start:
        attempt.reason = None  # Accounting keeps why it last waited.
    if attempt.end:
        if attempt.state in ("pending", "running", "suspended"):
            attempt.state = "unknown"
    elif attempt.start and attempt.state in ("running", "unknown"):
        _settle_running(attempt, attempt.start, elapsed or 0, limit_s)
    elif attempt.start and attempt.state == "suspended" and elapsed is not None:
        attempt.seen, attempt.ran_s = attempt.start + elapsed, elapsed
    elif attempt.state == "pending":
        attempt.seen = attempt.submit
    elif attempt.start and elapsed is None:
        raise ValueError(f"it is {attempt.state}, but has neither End nor Elapsed")
    else:
        attempt.end = attempt.start + (elapsed or 0) if attempt.start else attempt.submit
    return attempt


def _with_run_time(attempt: SlurmAttempt, elapsed: int | None, suspended: int | None) -> SlurmAttempt:
    """The elapsed time leaves suspensions out, so it shows them even in an export that has no column for them."""
    if attempt.start and attempt.end and suspended != 0:
        span = attempt.end - attempt.start
        ran_s = max(0, span - (suspended or 0) if elapsed is None else elapsed)
        if span - ran_s >= (1 if suspended else ROUNDING_S):
            attempt.ran_s = ran_s
    return attempt


def _settle_running(attempt: SlurmAttempt, start: int, elapsed: int, limit_s: int | None) -> None:
    """If accounting misses a job's end, it shows the job as running for ever."""
    if elapsed <= min((limit_s or LONGEST_RUN_S) + DAY, LONGEST_RUN_S):
        attempt.seen = start + elapsed
        return
    attempt.state, attempt.reason = "unknown", "runaway accounting record"
    attempt.end = start + (limit_s if limit_s and limit_s < LONGEST_RUN_S else 0)


def _whole(cell: str) -> int | None:
    return int(cell) if cell.isdecimal() and len(cell) < 10 else None
