import csv

import pytest

from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.jobs import Grant

SQUEUE = """\
JOBID|USER|STATE|SUBMIT_TIME|START_TIME|END_TIME|TIME|NODES|NODELIST|TRES_PER_NODE|NAME
7|ann|RUNNING|2025-02-01T09:00:00|2025-02-01T10:00:00|2026-02-01T10:00:00|30:00|2|g[1-2]|gres/gpu:h100:4|a|b
8|bob|PENDING|2025-02-01T09:00:00|2025-02-03T10:00:00|2025-02-04T10:00:00|0:00|1||gres/gpu:2|waits
"""
SCONTROL = """\
JobId=7 JobName=a|b
   UserId=ann(1) GroupId=ann(1)
   JobState=RUNNING Reason=None RunTime=00:30:00
   SubmitTime=2025-02-01T09:00:00 StartTime=2025-02-01T10:00:00 EndTime=2026-02-01T10:00:00
   NodeList=g[1-2] NumNodes=2 AllocTRES=gres/gpu=8
     Nodes=g1 CPU_IDs=0 Mem=0 GRES=gpu:h100:6(IDX:0-5)
     Nodes=g2 CPU_IDs=0 Mem=0 GRES=gpu:h100:2(IDX:0,7)

JobId=9 JobName=cut
"""


def test_the_forecasts_of_squeue_count_for_nothing(site):
    site.load(SQUEUE)
    jobs = [(job.name, job.state, bool(job.start_time), job.end_time, job.gpus) for job in site.stored()]
    assert jobs == [("a|b", "running", True, None, 8), ("waits", "pending", False, None, 2)]
    assert site.gpu_hours() == 4


def test_scontrol_gives_each_nodes_gpus_and_no_later_import_spreads_them(site):
    assert "job 2: it has no 'JobState'" in site.load(SCONTROL).stderr
    site.load(
        "JobID|State|Start|End|NodeList|AllocTRES\n7|FAILED|2025-02-01T10:00:00|2025-02-01T11:00:00|g[1-2]|gres/gpu=8"
    )
    assert ([grant.gpus for grant in site.stored(Grant)], site.gpu_hours()) == ([6, 2], 8)


def test_sinfo_gives_each_node_once_with_all_its_partitions(site):
    rows = "g[1-2]|train*|gpu:h100:8(S:0-1)", "g2|debug|gpu:h100:8(S:0-1)", "c1|cpu|(null)", "g3|train|gpu:h100:8(S:"
    assert "line 5: cannot count" in site.load("\n".join(["NODELIST|PARTITION|GRES", *rows])).stderr
    assert [(each.node, each.gpus, each.partitions) for each in site.stored(NodeState)] == [
        ("c1", 0, ["cpu"]),
        ("g1", 8, ["train"]),
        ("g2", 8, ["debug", "train"]),
    ]


def test_a_job_whose_gpus_squeue_does_not_show_has_an_unknown_number_until_sacct_gives_it(site):
    assert "are unknown" in site.load(SQUEUE.replace("gres/gpu:h100:4", "N/A")).stdout
    assert site.stored()[0].gpus is None
    site.load(SQUEUE)
    site.load(SQUEUE.replace("gres/gpu:h100:4", "N/A"))
    assert (site.stored()[0].gpus, site.gpu_hours()) == (8, 4)


@pytest.mark.parametrize(("later", "parts"), [(None, (0, 8, 4)), ("gres/gpu=6", (3, 0, 9)), ("cpu=1", (0, 0, 12))])
def test_the_nodes_of_a_job_with_unknown_gpus_are_not_called_free(site, later, parts):
    site.load(SQUEUE.replace("gres/gpu:h100:4", "N/A"))
    if later:
        ran = "7|FAILED|2025-02-01T10:00:00|2025-02-01T10:30:00|g[1-2]"
        site.load(f"JobID|State|Start|End|NodeList|AllocTRES\n{ran}|{later}")
    site.load("NODELIST|PARTITION|GRES\ng[1-3]|train|gpu:h100:8")
    asked = "report", "capacity", "--from", "2025-02-01 10:00", "--to", "2025-02-01 10:30"
    [row] = csv.DictReader(site.run(*asked, "--format", "csv").stdout.splitlines())
    hours = {name.removesuffix("_gpu_hours"): float(each) for name, each in row.items() if name.endswith("_hours")}

    assert hours["installed"] == 12
    assert (hours["allocated"], hours["uncounted"], hours["no_demand"] + hours["fragmented"]) == parts
    assert ("between 0% and 66.7%" in site.run(*asked).stdout) == (later is None)


@pytest.mark.parametrize(("other", "verdict"), [("cpu=1", "between 0% and 100%"), ("gres/gpu=4", "held 25.0%")])
def test_accounts_without_any_gpu_do_not_show_an_empty_cluster(site, other, verdict):
    ran = "FAILED|2025-02-01T10:00:00|2025-02-01T11:00:00"
    site.load(f"JobID|State|Start|End|NodeList|AllocTRES\n7|{ran}|g1|cpu=8\n8|{ran}|g2|{other}")
    site.load("NODELIST|PARTITION|GRES\ng[1-2]|train|gpu:h100:8")
    assert verdict in site.run("report", "capacity").stdout


def test_the_time_before_a_site_accounted_for_gpus_is_not_called_free(site):
    site.load(
        "JobID|State|Start|End|NodeList|AllocTRES\n"
        "1|COMPLETED|2025-02-01T00:00:00|2025-02-03T00:00:00|g1|cpu=8\n"
        "2|COMPLETED|2025-02-03T00:00:00|2025-02-04T00:00:00|g1|cpu=8,gres/gpu=2"
    )
    site.load("NODELIST|PARTITION|GRES\ng1|train|gpu:h100:8")
    asked = "report", "capacity", "--from", "2025-02-01 00:00", "--to", "2025-02-04 00:00", "--format", "csv"
    rows = list(csv.DictReader(site.run(*asked).stdout.splitlines()))
    hours = [sum(float(row[f"{part}_gpu_hours"]) for row in rows) for part in ("allocated", "uncounted", "no_demand")]
    assert hours == [48, 384, 144]
