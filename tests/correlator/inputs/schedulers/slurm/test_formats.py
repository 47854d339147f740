from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from stallscope_correlator.inputs.schedulers.slurm import accounting, controller, gres, nodes, scontrol

ROW = {"jobid": "9_2", "jobidraw": "11", "state": "COMPLETED", "start": "100", "end": "160", "alloctres": "gres/gpu=6"}
DAY = 86_400


def read(without=(), **changes):
    return accounting.from_fields({k: v for k, v in (ROW | changes).items() if k not in without}, "c", int)


@pytest.mark.parametrize(
    ("tres", "gpus"),
    [
        ("cpu=8,gres/gpu:a100=4,gres/gpu=4", 4),
        ("gres/gpu:a100=2,gres/gpu=3", 3),
        ("gres/gpumem=80G,gres/gpuutil=90,gres/gpu:t4=1", 1),
        ("gres/gpu=2,gres/gpu:nvidia_a100_3g.40gb=2", 6 / 7),
        ("gres/gpu=1,gres/gpu:2g.12gb=1", 0.5),
        ("cpu=8", None),
        ("gres/shard=3", None),
    ],
)
def test_gpus_are_physical_and_counted_once(tres, gpus):
    assert read(alloctres=tres)[0].gpus == gpus


@pytest.mark.parametrize(
    ("detail", "held"),
    [
        ("gpu:2(IDX:0-1)", [(2, (0, 1))]),
        ("gpu:h100:2(IDX:0,3),gpu:h200:0(IDX:),nic:1(IDX:0)", [(2, (0, 3))]),
        ("gpu:2080:1(IDX:N/A)", [(1, None)]),
        ("gpu(CNT:3)", [(3, None)]),
        ("shard:3(0/4,3/4)", [(3, (1,))]),
        ("gres:gpu:a100", [(1, None)]),
        ("(null)", []),
    ],
)
def test_every_form_of_gres(detail, held):
    assert [(each.amount, each.indexes) for each in gres.from_gres(detail)] == held


@pytest.mark.parametrize(
    ("installed", "cards"),
    [("gpu:a100:2,shard:a100:8", 2), ("gpu:1g.10gb:56", 8), ("gpu:3g.40gb:16", 8), ("gpu:a100:3,gpu:2g.20gb:3", 4)],
)
def test_a_card_is_counted_once_however_it_is_cut(installed, cards):
    assert gres.cards(gres.from_gres(installed)) == cards


@pytest.mark.parametrize(
    ("state", "expected"),
    [("MIXED", "available"), ("IDLE+DRAIN", "drained"), ("IDLE*", "down"), ("DOWN+DRAIN", "down")],
)
def test_node_states(state, expected):
    [node] = scontrol.nodes(f"NodeName=n1\n   State={state}\n   Reason=State=DOWN [sic] [root@1800000000]\n")
    assert (nodes.node_state(node, "c").state, node["reason"]) == (expected, "State=DOWN [sic]")


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        *((off, None) for off in ("IDLE+POWERED_DOWN", "IDLE+POWERING_DOWN", "FUTURE", "DOWN+CLOUD+POWERED_DOWN")),
        ("ALLOCATED+NOT_RESPONDING+POWERING_UP", None),
        ("IDLE+CLOUD", "available"),
        ("MIXED+POWER_DOWN", "available"),
        ("DOWN+POWERED_DOWN", "down"),
        ("IDLE+DRAIN+POWERED_DOWN", "drained"),
    ],
)
def test_a_node_that_is_switched_off_is_not_listed_unless_it_needs_repair(state, expected):
    [node] = scontrol.nodes(f"NodeName=n1\n   State={state}\n")
    assert getattr(nodes.node_state(node, "c"), "state", None) == expected


@pytest.mark.parametrize("state", ["CONFIGURING", ["RUNNING", "CONFIGURING"]])
def test_a_job_waits_while_its_nodes_boot(state):
    job = {"job_id": 1, "job_state": state, "submit_time": 9, "start_time": 10, "nodes": "n1"}
    assert (controller.attempt(job).state, controller.attempt(job).start) == ("pending", None)


def test_accounting_spreads_gpus_evenly_or_names_no_node():
    job, grants = read(nodelist="n[1-3]")
    assert (job.job, job.shown_as, job.attempt) == ("11", "9_2", 100)
    assert [(each.node, each.gpus, each.gpu_indexes) for each in grants] == [(f"n{n}", 2, None) for n in (1, 2, 3)]
    assert [(each.node, each.gpus) for each in read()[1]] == [(None, 6)]


def test_a_step_is_no_job_and_a_job_that_never_started_holds_nothing():
    assert read(jobid="9_2.batch", jobidraw="11.batch") is None
    job, grants = read(state="CANCELLED by 12", submit="90", start="160", nodelist="None assigned")
    assert (job.state, job.start_time, job.end_time, grants) == ("cancelled", None, 160, [])


@pytest.mark.parametrize("missing", ["start", "end"])
def test_elapsed_stands_in_for_a_missing_time(missing):
    assert read([missing], elapsed="00:01:00") == read()


def test_a_rows_cluster_counts_only_if_none_is_given():
    assert [accounting.from_fields(ROW | {"cluster": "own"}, given, int)[0].cluster for given in ("", "c")] == [
        "own",
        "c",
    ]


def test_a_night_on_which_the_clocks_change_has_its_true_length():
    def in_berlin(cell):
        return int(datetime.fromisoformat(cell).replace(tzinfo=ZoneInfo("Europe/Berlin")).timestamp())

    job, _ = accounting.from_fields(
        ROW | {"start": "2026-03-29T01:00:00", "end": "2026-03-29T04:00:00"}, "c", in_berlin
    )
    assert job.end_time - job.start_time == 2 * 3600


@pytest.mark.parametrize(
    ("elapsed", "limit", "times"),
    [
        (DAY, "2-00:00:00", (None, 100 + DAY)),
        (900 * DAY, "2-00:00:00", (100 + 2 * DAY, None)),
        (900 * DAY, "", (100, None)),
    ],
)
def test_a_runaway_record_ends_at_its_limit(elapsed, limit, times):
    job, _ = read(state="RUNNING", end="Unknown", elapsedraw=str(elapsed), timelimit=limit)
    assert (job.end_time, job.seen_time) == times


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"end": "50"}, "ends before it starts"),
        ({"start": "Unknown"}, "neither a submit time nor a start time"),
        ({"end": "Unknown"}, "neither End nor Elapsed"),
        ({"alloctres": "billing=1+"}, "cannot count the GPUs"),
        ({"nodelist": "n[1-"}, "unmatched"),
        ({"jobidraw": "total"}, "not a job id"),
    ],
)
def test_a_bad_row_says_why(changes, reason):
    with pytest.raises(ValueError, match=reason):
        read(**changes)


@pytest.mark.parametrize("entry", [{}, [], {"time": 3}, {"time": {}, "job_id": 1, "state": "RUNNING"}])
def test_other_json_is_refused(entry):
    with pytest.raises(ValueError, match="sacct --json"):
        accounting.from_json(entry, "c")


@pytest.mark.parametrize(
    ("is_batch", "command", "kind"),
    [
        (True, "/bin/bash", "batch"),
        (False, "python", "batch"),
        (False, "/bin/zsh", "interactive"),
        (False, "", "interactive"),
    ],
)
def test_a_shell_is_interactive(is_batch, command, kind):
    job = {"job_id": 1, "job_state": "PENDING", "submit_time": 9, "batch_flag": is_batch, "command": command}
    assert controller.attempt(job).kind == kind
