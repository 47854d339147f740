import threading

import pytest

from stallscope_correlator.common.records.clusters import ClusterState
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.inputs.importing import Options
from stallscope_correlator.inputs.importing.importer import Importer
from stallscope_correlator.store import inbox, manifest, records
from stallscope_correlator.store.writer import open_store

T = 1_738_411_217
HEADINGS = ["JobID", "JobIDRaw", "Cluster", "State", "Submit", "Start", "End", "ElapsedRaw", "NodeList", "AllocTRES"]
RUNS = [
    ("7", "7", "hpc", "REQUEUED", T, T + 100, T + 3700, 3600, "g[1-2]", "gres/gpu=8"),
    ("7", "7", "hpc", "COMPLETED", T + 3700, T + 3705, T + 7305, 3600, "g3", "gres/gpu=8"),
    ("8_0", "9", "hpc", "FAILED", T, T + 50, T + 7250, 7200, "g4", "gres/gpu=1"),
    ("10", "10", "hpc", "COMPLETED", T, T + 60, T + 3660, 3600, "g4", "gres/gpu=2"),
]
HOURS = 20
RUNNING = ("10", "10", "hpc", "RUNNING", T, T + 60, "Unknown", 1800, "g4", "gres/gpu=2")


def export(runs=RUNS, without=None):
    return "\n".join(
        "|".join(str(cell) for cell, heading in zip(row, HEADINGS, strict=True) if heading != without)
        for row in (HEADINGS, *runs)
    )


def test_importing_again_changes_nothing(site):
    site.load(export([*RUNS[:3], RUNNING]))
    before = manifest.read(site.data)
    site.load(export([*RUNS[:3], RUNNING]))
    assert manifest.read(site.data) == before


@pytest.mark.parametrize("column", ["Submit", "Cluster", "JobIDRaw", "NodeList", "End"])
@pytest.mark.parametrize("order", [1, -1])
def test_the_same_jobs_without_a_column_count_once(site, column, order):
    for content in [export(), export(without=column)][::order]:
        site.load(content)
    assert (len(site.stored()), site.gpu_hours()) == (4, HOURS)
    assert {grant.node for grant in site.stored(Grant) if grant.gpus} == {"g1", "g2", "g3", "g4"}


@pytest.mark.parametrize("runs", [(RUNNING, RUNS[3]), (RUNS[3], RUNNING)])
@pytest.mark.parametrize("batch_size", [1, 100])
def test_the_later_word_on_a_job_wins_in_either_order(site, runs, batch_size):
    with site.file(export(runs)).open("rb") as stream:
        Importer(site.data, Options(), pytest.fail, batch_size).load(stream, "joined")
    assert ([job.state for job in site.stored()], site.gpu_hours()) == (["completed"], 2)


@pytest.mark.parametrize("ids", ["1", "12", "123", "1111"])
@pytest.mark.parametrize("second", [0, 17])
def test_importing_again_in_the_right_zone_moves_the_jobs(site, ids, second):
    rows = (f"{job},2025-02-0{day + 1} 13:00:{second:02},1,1\n" for day, job in enumerate(ids))
    site.load(table := "id,start,hours,gpus\n" + "".join(rows))
    assert "were moved" in site.load(table, "--timezone", "Europe/Berlin").stdout
    starts = [T - 17 + second + day * 86_400 for day in range(len(ids))]
    assert ([job.start_time for job in site.stored()], site.gpu_hours()) == (starts, len(ids))


@pytest.mark.parametrize("second", [0, 17])
@pytest.mark.parametrize("flags", [(), ("--timezone", "Etc/GMT+12")])
def test_runs_of_another_export_that_lie_whole_hours_apart_replace_nothing(site, second, flags):
    for hour, given in ("06", ()), ("18", flags):
        runs = (f"{name},2026-03-02 {hour}:00:{second:02},2,8\n" for name in ("retrain", "embed", "evaluate"))
        site.load("name,start,hours,gpus\n" + "".join(runs), *given)
    assert site.gpu_hours() == 96


@pytest.mark.parametrize(("written", "shifts"), [("", [-3600, 18_000, 0]), ("Z", [0, 0, 0])])
def test_an_hourly_job_moves_with_each_change_of_zone_unless_its_times_name_one(site, written, shifts):
    site.load(
        table := "id,start,hours,gpus\n" + "".join(f"a,2025-02-01 {n}:00{written},1,{n}\n" for n in range(12, 20))
    )
    for zone, shift in zip(["Europe/Berlin", "-05:00", "UTC"], shifts, strict=True):
        site.load(table, "--timezone", zone)
        moved = [(T - 17 + (n - 12) * 3600 + shift, n) for n in range(12, 20)]
        assert [(job.start_time, job.gpus) for job in site.stored()] == moved


def test_slurms_jobs_in_another_export_with_a_wrong_zone_count_once_and_stay(site):
    def shifted(run):
        return tuple(cell + 3600 if isinstance(cell, int) and cell >= T else cell for cell in run)

    site.load(export([*RUNS[:3], RUNNING]))
    site.load(export(map(shifted, RUNS)))
    assert [(job.start_time, job.end_time) for job in site.stored()] == [RUNS[n][5:7] for n in (3, 0, 1, 2)]


def test_a_lone_run_at_another_round_hour_is_no_change_of_zone(site):
    for hour in (10, 11, 15):
        site.load(f"id,start,hours,gpus\nsync,2025-02-01 {hour}:00,1,1", "--timezone", "Europe/Berlin")
    assert site.gpu_hours() == 3


def test_jobs_that_run_every_hour_under_one_id_are_no_change_of_zone(site):
    for day in (1, 2):
        runs = (f"{job},2025-02-0{day} {hour}:00,1,1\n" for job in "abc" for hour in range(24))
        site.load("id,start,hours,gpus\n" + "".join(runs))
    assert site.gpu_hours() == 3 * 2 * 24


def test_a_spreadsheet_that_dropped_the_seconds_adds_nothing(site):
    site.load(export(RUNS[3:]))
    site.load("id,submit,start,end,gpus\n10,2025-02-01 12:00,2025-02-01 12:01,2025-02-01 13:01,2")
    assert site.gpu_hours() == 2


def test_a_corrected_file_replaces_gpus_and_nodes(site):
    site.load(export(RUNS[:1]))
    site.load(export([(*RUNS[0][:8], "g[2-3]", "gres/gpu=4")]))
    assert [(each.node, each.gpus) for each in site.stored(Grant)] == [("g1", 0), ("g2", 2), ("g3", 2)]


def test_other_runs_of_an_id_and_other_clusters_are_other_attempts(site):
    header = "id,submit,start,hours,gpus\n"
    runs = [f"1,2025-02-01,2025-02-01 {hour}:00,1,1\n" for hour in (10, 11, 12)]
    site.load(header + runs[0] + runs[1], "--cluster", "a")
    site.load(header + runs[2] + runs[1], "--cluster", "a")
    site.load(header + runs[0], "--cluster", "b")
    assert site.gpu_hours() == 4


def test_two_rows_that_disagree_on_one_run_are_named(site):
    assert "line 3: it repeats" in site.load(export([RUNS[3], (*RUNS[3][:9], "gres/gpu=4")])).stderr


@pytest.mark.parametrize("end", [T + 3700, None])
def test_what_a_followed_cluster_stored_stays_exact(site, end):
    run = {"cluster": "main", "job": "7", "attempt": T, "start_time": T + 100, "end_time": end}
    with open_store(site.data) as store, store.change() as change:
        records.put(change, ClusterState, [ClusterState(cluster="main", scheduler="slurm", status="ok")])
        records.put(change, Job, [Job(state="requeued" if end else "running", gpus=8, seen_time=T + 200, **run)])
        records.put(change, Grant, [Grant(node="g1", gpus=6, **run), Grant(node="g2", gpus=2, **run)])
    site.load(export(RUNS[:1]))
    site.load(export(without="Cluster"))
    assert [each.gpus for each in site.stored(Grant) if each.attempt == T and each.job == "7"] == [6, 2]
    assert ({job.cluster for job in site.stored()}, site.gpu_hours()) == ({"main"}, HOURS)


def test_it_works_while_a_correlator_holds_the_directory(site):
    with open_store(site.data) as store:
        importing = threading.Thread(target=site.load, args=[export()])
        importing.start()
        while importing.is_alive():
            inbox.collect(store)
            importing.join(0.05)
    assert site.gpu_hours() == HOURS
