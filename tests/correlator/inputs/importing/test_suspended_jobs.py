import json

import pytest

from stallscope_correlator.common.records.jobs import Grant
from stallscope_correlator.store.writer import open_store

T = 1_740_787_200
HOUR = 3600
NODES = "NODELIST|GRES\ngpu01|gpu:a100:8\n"


def export(*jobs, columns=("ElapsedRaw", "Suspended")):
    """Each job is its id, state, first hour, last hour and the hours that it ran."""
    lines = ["|".join(["JobID", "State", "Start", "End", "NodeList", "AllocTRES", *columns])]
    for job, state, start, end, ran in jobs:
        lengths = {"ElapsedRaw": ran * HOUR, "Suspended": f"{(end or ran) - start - ran:02}:00:00"}
        times = T + start * HOUR, T + end * HOUR if end else "Unknown"
        lines.append("|".join(map(str, [job, state, *times, "gpu01", "gres/gpu=8", *map(lengths.get, columns)])))
    return "\n".join(lines)


def hours(site, job):
    grants = (each for each in site.stored(Grant) if each.job == job and each.gpus)
    return sorted(((each.start_time - T) / HOUR, (each.end_time - T) / HOUR) for each in grants)


@pytest.mark.parametrize("columns", [("ElapsedRaw", "Suspended"), ("ElapsedRaw",), ("Suspended",)])
def test_a_suspension_holds_no_gpu_time_and_invents_no_capacity(site, columns):
    for _ in range(2):
        site.load(export((1, "COMPLETED", 0, 10, 2), (2, "COMPLETED", 1, 9, 8), columns=columns))
    site.load(NODES)
    [row] = json.loads(site.run("report", "capacity", "--format", "json").stdout)
    assert (row["installed_gpu_hours"], row["allocated_gpu_hours"]) == (80, 80)
    assert hours(site, "1") == [(0, 1), (9, 10)]


@pytest.mark.parametrize(
    ("others", "periods"),
    [
        ([], [(0, 6)]),
        ([(2, "FAILED", 1, 2, 1), (3, "FAILED", 4, 5, 1)], [(0, 1), (2, 4), (5, 8)]),
        ([(2, "FAILED", 1, 9, 8)], [(0, 1), (5, 10)]),
    ],
)
def test_it_is_put_where_later_jobs_ran_on_its_nodes_and_the_rest_at_the_end(site, others, periods):
    site.load(export((1, "COMPLETED", 0, 10, 6), *others))
    assert hours(site, "1") == periods


def test_each_later_export_of_a_suspended_job_gives_its_run_time(site):
    for state, end, ran in ("RUNNING", None, 1), ("SUSPENDED", None, 2), ("RUNNING", None, 3), ("COMPLETED", 10, 4):
        site.load(export((1, state, 0, end, ran), columns=["ElapsedRaw"]))
        assert ([job.state for job in site.stored()], site.gpu_hours()) == ([state.lower()], 8 * ran)


@pytest.mark.parametrize(
    "content",
    [
        f"JOBID|STATE|START_TIME|TIME|NODES|NODELIST|TRES_PER_NODE\n1|SUSPENDED|{T}|2:00:00|1|gpu01|gres/gpu:8",
        f"id,state,start,hours,gpus,node\n1,Suspended,{T},2,8,gpu01",
        f"JobId=1 JobName=a\n UserId=a(1) GroupId=a(1) JobState=SUSPENDED RunTime=02:00:00 SubmitTime={T} StartTime={T}"
        f" SuspendTime={T + 2 * HOUR} SecsPreSuspend=7200 NodeList=gpu01\n"
        " Nodes=gpu01 CPU_IDs=0 Mem=0 GRES=gpu:8(IDX:0-7)",
    ],
    ids=["squeue", "table", "scontrol"],
)
def test_other_files_show_it_as_suspended_until_sacct_ends_it(site, content):
    site.load(content)
    assert ([job.state for job in site.stored()], hours(site, "1")) == (["suspended"], [(0, 2)])
    site.load(export((1, "COMPLETED", 0, 10, 3)))
    assert site.gpu_hours() == 24


def test_grants_that_the_last_release_stored_can_be_corrected(site):
    site.load(export((1, "COMPLETED", 0, 10, 10)))
    with open_store(site.data) as store, store.change() as change:
        [file] = change.manifest.files.of("grants")
        change.add_rows("grants", change.take_rows(file).drop("resumed_time"))
    site.load(export((1, "COMPLETED", 0, 10, 2)))
    assert hours(site, "1") == [(0, 2)]
