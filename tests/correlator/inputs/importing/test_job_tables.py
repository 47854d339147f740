import json

import pytest

from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.jobs import Grant
from tests.support.imports import Site

NOON = 1_738_411_200  # 2025-02-01
CLEAN = """job_id,user,start,end,gpus,nodes
1,ann,2025-02-01 12:00,2025-02-01 14:00,8,gpu[01-02]
2,bo,2025-02-13 00:00,2025-02-13 12:00,0.5,
"""


def test_a_job_is_granted_its_gpus_over_its_nodes_or_on_none(site):
    assert "2 jobs with 22.00 GPU-hours" in site.load(CLEAN).stdout
    assert [(each.job, each.node, each.gpus) for each in site.stored(Grant)] == [
        ("1", "gpu01", 4),
        ("1", "gpu02", 4),
        ("2", None, 0.5),
    ]
    assert (site.stored()[0].attempt, site.stored()[0].owner) == (NOON, "ann")


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffGPU jobs;;\r\n\r\nJob ID;Owner;Start Time;End Time;# GPUs;Hosts\r\n"
        "1;ann;01/02/2025 12:00;01/02/2025 14:00;8;gpu01, gpu02\r\n;;;;;\r\n2;bo;13/02/2025;13/02/2025 12:00;0,5;\r\n",
        "ID\tUSER\tStarted\tRuntime (hours)\tnum_gpus\tnode\n1.0\tann\t1 Feb 2025 12:00\t2\t8\tgpu[01-02]\n"
        "2.0\tbo\t13 Feb 2025\t12\t0.5\tn/a\n",
        "job,user,start,end,gpus,nodelist\n1,ann,45689.5,45689.583333,8,gpu01;gpu02\n2,bo,45701,45701.5,.5\n",
    ],
    ids=["european", "durations", "serial days"],
)
def test_other_ways_of_saving_give_the_same_jobs(tmp_path, saved):
    clean, other = Site(tmp_path / "clean"), Site(tmp_path / "other")
    clean.load(CLEAN)
    other.load(saved)
    assert (other.stored(), other.stored(Grant)) == (clean.stored(), clean.stored(Grant))


def test_bad_rows_are_listed_and_the_rest_load(site):
    rows = [
        "3,c,soon,,1",
        "4,d,2025-02-02,2025-02-01,1",
        "5,e,2025-02-01,2025-02-02,lots",
        "6,f,2025-02-01,2025-02-02,",
    ]
    result = site.load(CLEAN + "\n".join(rows))
    reasons = ["4: 'soon' is not a time", "5: it ends before", "6: its GPU count 'lots'", "7: it has no GPU count"]
    assert [reason for reason in reasons if f"line {reason}" not in result.stderr] == []
    assert "4 rows not loaded" in result.stdout
    assert site.gpu_hours() == 22


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("id,start,end,gpus\n", [], "nothing was loaded"),
        ("JobID|Start|End|AllocTRES\n101.0|2025-03-04T08:00:00|2025-03-04T09:00:00|gres/gpu=8", [], "job step"),
        ("N/A|#101|#RUNNING|#2025-03-04T08:00:00|#gpu|#1|#node|#\n", [], "no header"),
        ("id,start,end,gpus\n1,soon,,1", [], "every row has a fault"),
        ("id,Beginn,end,gpus\n1,2025-01-01,2025-01-02,1", [], "no column for start among 'id', 'Beginn'"),
        ("id,start,end,gpus\n1,01/02/2025,01/03/2025,1", [], "line 2: '01/02/2025' may have the day or the month"),
        (CLEAN, ["--column", "gpu=x"], "Did you mean `gpus`"),
        (CLEAN, ["--column", "team=Group"], "no column 'Group' for team"),
        ('{"jobs": [', [], "not the output of `sacct --json`"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(site, content, flags, message):
    result = site.run("import-jobs", site.file(content), *flags)
    assert (result.exit_code, message in result.stderr) == (1, True), result.output


def test_an_empty_file_fails_the_command_and_the_others_load(site):
    result = site.run("import-jobs", site.file("id,start,end,gpus\n", "empty.csv"), site.file(CLEAN))
    assert (result.exit_code, "empty.csv" in result.stderr, site.gpu_hours()) == (1, True, 22)


def test_the_user_names_columns_the_date_order_and_the_cluster(site):
    flags = "--column", "start=Beginn", "--column", "gpus=Karten", "--date-order", "month-first", "--cluster", "hpc"
    site.load("id;Beginn;end;Karten\n1;01/02/2025;01/03/2025;2", *flags)
    assert (site.gpu_hours(), site.stored()[0].cluster) == (48, "hpc")


def test_the_elapsed_time_settles_the_date_order(site):
    site.load("id,start,end,elapsed,gpus\n1,01/02/2025,02/02/2025,24:00:00,1")
    assert site.stored()[0].start_time == NOON - 12 * 3600


def test_the_elapsed_time_settles_the_repeated_hour_and_without_it_the_row_is_named(site):
    rows = ["1|2025-10-26T01:30:00|2025-10-26T02:30:00|02:00:00", "2|2025-10-26T02:50:00|2025-10-26T02:10:00|"]
    rows += ["3|2025-10-26T01:30:00|2025-10-26T02:30:00|"]
    export = "JobID|Start|End|Elapsed|AllocTRES\n" + "".join(f"{row}|gres/gpu=1\n" for row in rows)
    assert "first of the two (line 4)" in site.load(export, "--timezone", "Europe/Berlin").stdout
    assert [job.end_time - job.start_time for job in site.stored()] == [7200, 1200, 3600]


def test_a_wrong_zone_shows_when_the_clocks_change(site):
    export = "JobID|Start|End|Elapsed|AllocTRES\n1|2025-03-30T01:00:00|2025-03-30T04:00:00|02:00:00|gres/gpu=1"
    assert "check --timezone (line 2)" in site.load(export).stdout


def test_a_running_job_counts_to_the_last_moment_of_its_file(site):
    site.load(CLEAN + "3,cy,2025-02-13 10:00,,4,")
    assert (site.stored()[2].state, site.gpu_hours()) == ("running", 22 + 8)


def test_a_trace_with_shares_relative_seconds_and_a_pod_that_never_ran(site):
    site.load(
        "name,num_gpu,gpu_milli,pod_phase,creation_time,deletion_time,scheduled_time\n"
        "a,2,1000,Running,0,45000,0\nb,1,250,Failed,100,7400,200\nc,8,1000,Pending,300,900,\n"
    )
    assert [(job.state, job.start_time) for job in site.stored()] == [
        ("unknown", 0),
        ("failed", 200),
        ("cancelled", None),
    ]
    assert site.gpu_hours() == 25.5


def test_jobs_without_ids_are_all_kept_and_only_once(site):
    for _ in range(2):
        site.load("name,start,hours,gpus\n" + "sweep,2025-02-01,1,2\n" * 3)
    assert site.gpu_hours() == 6


def test_a_stray_number_among_dates_is_no_job_since_1970_and_a_total_is_no_job(site):
    result = site.load(CLEAN + "3,cy,5,,4,\nTotal,,,,12.5,")
    assert "line 4: '5' is not a time" in result.stderr
    assert (len(result.stderr.splitlines()), site.gpu_hours()) == (1, 22)


def test_steps_are_not_jobs(site):
    site.load("jobid,start,hours,gpus\n" + "".join(f"{job},2025-02-01,1,2\n" for job in ("7", "7.batch", "7.0", "7.1")))
    assert site.gpu_hours() == 2


def test_json_from_sacct_loads_around_a_damaged_job(site):
    job = {"job_id": 5, "nodes": "g1", "cluster": "hpc", "state": {"current": "COMPLETED"}}
    job["time"] = {"submission": NOON, "start": NOON, "end": NOON + 3600}
    job["tres"] = {"allocated": [{"type": "gres", "name": "gpu", "count": 4}]}
    assert "job 1: it has no 'time'" in site.load(json.dumps({"jobs": [{}, job]})).stderr
    assert (site.gpu_hours(), site.stored()[0].cluster) == (4, "hpc")


def test_a_list_of_nodes_holds_for_as_long_as_the_jobs_reach(site):
    nodes = site.file("Host,GPUs,Model\ngpu[01-02],8,H100\nTotal,16,\n")
    for _ in range(2):
        assert "2 nodes with 16 GPUs" in site.run("import-jobs", nodes, site.file(CLEAN)).stdout
    spans = [(each.node, each.gpus, each.start_time, each.end_time) for each in site.stored(NodeState)]
    assert spans == [(node, 8, NOON, NOON + 12 * 86_400) for node in ("gpu01", "gpu02")]


@pytest.mark.parametrize(
    ("table", "hours"),
    [
        ("id,start,end,nodes,GPUs (per node)\n1,2025-01-03 10:00,2025-01-03 12:00,2,8", 32),
        ("id,start,end,nodes,GPUs/node\n1,2025-01-03 10:00,2025-01-03 12:00,2,8", 32),
        ("id,Start (UTC+2),End (GMT - 1),gpus\n1,2025-01-03 12:00,2025-01-03 11:00,4", 8),
        ("id;start;end;gpus\n1;13.1.2025 9.30;13.1.2025 12.00.00;4", 10),
    ],
)
def test_what_headings_and_locales_say_is_heeded(site, table, hours):
    site.load(table)
    assert site.gpu_hours() == hours


def test_a_line_break_in_the_last_cell_does_not_lose_the_next_job(site):
    rows = (f"{job}|{NOON}|{NOON + 3600}|gres/gpu=1|two\nlines\n" for job in "12")
    site.load("JobID|Start|End|AllocTRES|JobName\n" + "".join(rows))
    assert site.gpu_hours() == 2
