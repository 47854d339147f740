import io

import pytest
from click.testing import CliRunner
from rich.console import Console

from stallscope_collector.errors import UserError
from stallscope_correlator.app.cli import main
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.serving.reports.attempts import find
from stallscope_correlator.serving.reports.explain import explain
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.support.incidents import Site
from tests.support.scenes import BEGAN, between, edit, phase, store_scenes


def explained(folder, scene, job="7", width=100):
    store_scenes(folder, n1=scene)
    with open_views(folder) as views:
        Console(file=(screen := io.StringIO()), width=width).print(explain(views, find(views, job)[0], width))
    return [line.rstrip() for line in screen.getvalue().splitlines()]


def test_the_first_lines_give_the_verdict_and_the_timeline_names_each_stretch(tmp_path):
    lines = explained(tmp_path, between("resnet", phase("slow disk", 20) + [[]] * 12))
    assert lines[0] == "Job 7 on n1, 2026-09-21 14:13:37 to 14:15:09 UTC (1 min 32 s)"
    assert lines[1] == "Lost 14% of 92 GPU-seconds: storage 14%. 13% was not measured."
    assert lines[7].endswith(" ──────storage────────unmeasured─")
    assert lines[10] == "14:14:17  storage  waiting for storage: 66% lost for 20 s"
    assert "          the job's I/O pressure: 61% (normal 1%)" in lines


def test_a_long_job_fits_a_narrow_terminal_and_shows_its_costliest_stalls(tmp_path):
    scene = phase("lm", 40) + (phase("saving", 5) + phase("lm", 25)) * 14 + phase("saving", 18)
    lines = explained(tmp_path, scene, width=60)
    assert max(map(len, lines)) <= 60
    assert sum("writing a checkpoint" in line for line in lines) == 12
    assert "3 smaller stalls are left out" in "\n".join(lines)


@pytest.mark.parametrize(
    ("scene", "verdict"),
    [
        (lambda: phase("lm", 40), "No stall in 40 GPU-seconds."),
        (lambda: phase("resnet starting", 20), "It has not begun to compute."),
        (
            lambda: phase("lm", 20, gpu={"mig_enabled": 1}),
            "No verdict: its GPUs were not read, or were shared in a way that hides each job's work.",
        ),
    ],
)
def test_a_job_without_stalls(scene, verdict, tmp_path):
    assert explained(tmp_path, scene())[1] == verdict


def test_users_text_stays_text(tmp_path):
    name = "[red]x\x1b[2J'; --"
    lines = explained(tmp_path, edit(phase("lm", 20), gpu_holder={"workload": name}), job=f"n1:{name}")
    assert lines[0].startswith(r"Job n1:[red]x\x1b[2J'; -- on n1")


def test_an_unknown_job_gets_the_names_of_known_ones(tmp_path):
    with pytest.raises(UserError, match=r"no job '8'\. The latest are: 7"):
        explained(tmp_path, phase("lm", 20), job="8")


def test_a_requeued_array_task_is_found_as_slurm_shows_it_and_each_attempt_stands_alone(tmp_path):
    def attempt(number, start, end, state, cluster="c"):
        both = {"cluster": cluster, "job": "7", "attempt": number, "start_time": BEGAN + start, "end_time": BEGAN + end}
        return Job(**both, state=state, shown_as="3_0" if cluster == "c" else None, owner="u1"), Grant(
            **both, node="n1", gpus=1
        )

    def said(*arguments):
        return CliRunner().invoke(main, ["explain", *arguments, "--data", str(tmp_path)]).output.splitlines()

    records = *attempt(1, 0, 25, "requeued"), *attempt(2, 25, 60, "completed"), *attempt(3, -900, -800, "failed", "d")
    store_scenes(tmp_path, records=records, n1=phase("lm", 60))
    assert said("3_0")[0].startswith("Job 3_0 on n1")
    assert said("3_0")[1:4] == [
        "owner u1, cluster c, state completed",
        "This is attempt 2. For another, add --attempt with 1.",
        "No stall in 35 GPU-seconds.",
    ]
    ending, verdict = said("#3_0.batch", "--attempt", "1")[3:5]
    assert (ending.startswith("It was requeued at"), verdict) == (True, "No stall in 25 GPU-seconds.")
    assert said("7") == ["Error: clusters c and d each have a job '7'; choose one with --cluster"]
    assert said("7", "--cluster", "d")[3].startswith("No verdict")


def test_efficiency_is_weighted_by_gpus_and_underused_time_is_no_loss_but_gets_advice(tmp_path):
    key = {"cluster": "c", "job": "7", "attempt": BEGAN, "settled": BEGAN + 60}
    seconds = [
        {"time": BEGAN + n, "gpus": gpus, "utilisation": busy} for n, (gpus, busy) in enumerate([(3, 1.0), (1, 0.2)])
    ]
    with open_store(tmp_path) as store:
        site = Site(store)
        site.put(Job(cluster="c", job="7", attempt=BEGAN, state="completed", start_time=BEGAN, end_time=BEGAN + 2))
        site.append("timeline", [key | each | {"state": "underused", "tensor_work": 0.25} for each in seconds])
        site.append("ledger", [key | {"time": BEGAN // 60 * 60, "node": "n1", "state": "underused", "gpu_ms": 4000}])
    said = CliRunner().invoke(main, ["explain", "7", "--data", str(tmp_path)]).output.splitlines()

    assert said[2].startswith("No stall in 4 GPU-seconds. Its GPUs were underused for 100%")
    assert "Efficiency: utilisation 80%, SM activity not measured, tensor work (close to MFU) 25%." in said
    assert said[-1].startswith("Underused, 100%")


def test_a_job_that_a_fault_ended_leads_with_that_and_with_no_other_jobs_ending(tmp_path):
    ran = {"cluster": "c", "attempt": BEGAN, "start_time": BEGAN, "end_time": BEGAN + 60, "state": "failed"}
    held = {name: value for name, value in ran.items() if name != "state"}
    fault = {"time": BEGAN + 50, "node": "n1", "kind": "xid", "code": 79, "severity": "critical", "layer": "hardware"}
    with open_store(tmp_path) as store:
        site = Site(store)
        for job, node in (("7", "n1"), ("8", "n2")):
            site.put(Job(job=job, **ran), Grant(job=job, node=node, gpus=8, **held))
        site.append("event", [fault])
    killed, other = (CliRunner().invoke(main, ["explain", job, "--data", str(tmp_path)]).output for job in "78")

    assert killed.splitlines()[2].startswith("A fault of the cluster ended it: xid 79 on n1.")
    assert ("xid" in other, "It is not known why." in other) == (False, True)


def test_a_small_loss_is_not_called_nothing_and_a_little_measured_time_not_none(tmp_path):
    key = {"cluster": "c", "job": "7", "attempt": BEGAN}
    ran = key | {"start_time": BEGAN, "end_time": BEGAN + 1000}
    with open_store(tmp_path) as store:
        site = Site(store)
        site.put(Job(state="completed", **ran), Grant(node="n1", gpus=1, **ran))
        minute = key | {"settled": BEGAN + 120, "time": BEGAN // 60 * 60 + 60, "node": "n1"}
        site.append("ledger", [minute | {"state": "cpu", "gpu_ms": 2000}])
    said = CliRunner().invoke(main, ["explain", "7", "--data", str(tmp_path)]).output.splitlines()

    assert said[2] == "Lost under 1% of 1,000 GPU-seconds: cpu under 1%. Over 99% was not measured."
