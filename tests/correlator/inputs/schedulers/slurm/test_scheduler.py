"""Sequences of polls that would take too long with a real Slurm."""

from functools import partial

import pytest

from stallscope_correlator.common.records.clusters import ClusterState, NodeState
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.common.settings.slurm import SlurmSettings
from stallscope_correlator.inputs.schedulers import SchedulerError
from stallscope_correlator.inputs.schedulers.slurm import accounting
from stallscope_correlator.inputs.schedulers.slurm.scheduler import WINDOW_S, Slurm
from stallscope_correlator.store import records
from tests.support.schedulers import following_in

T = 1_800_000_000
DAY = 86_400
RUNNING = {
    "job_id": 7,
    "job_state": ["RUNNING"],
    "submit_time": T - 20,
    "start_time": T - 10,
    "end_time": T + 365 * DAY,
    "nodes": "n[1-2]",
    "tres_alloc_str": "cpu=2,gres/gpu=4",
    "gres_detail": ["gpu:h100:3(IDX:0,2-3)", "gpu:h100:1(IDX:1)"],
    "step_id": {"sluid": "s0123456789ABC"},
}
ENDED = RUNNING | {"job_state": ["COMPLETED"], "end_time": T + 5, "gres_detail": []}
WAITING = RUNNING | {"job_state": ["PENDING"], "nodes": "", "gres_detail": [], "state_reason": "Priority"}
EXACT = [("n1", 3, [0, 2, 3], T + 5), ("n2", 1, [1], T + 5)]


def row(**changes):
    times = {"submit": T - 20, "start": T - 10, "end": T + 5}
    fields = {"jobid": 7, "state": "COMPLETED", "nodelist": "n[1-2]", "alloctres": "gres/gpu=4"} | times | changes
    return {name: str(value) for name, value in fields.items()}


class Cluster:
    def __init__(self):
        self.listed, self.rows, self.windows, self.tres = [], [], [], "gres/gpu=4"
        self.comments = {}

    async def jobs(self):
        return self.listed

    async def nodes(self):
        alike = {"state": ["IDLE"], "gres": "gpu:h100:4", "tres": self.tres}
        return [alike | {"name": name, "comment": self.comments.get(name)} for name in ("n1", "n2")]

    async def reservations(self):
        return []

    async def accounted(self, since, until):
        if self.rows is None:
            raise SchedulerError("slurmdbd is down")
        self.windows.append((since, until))
        attempts = [accounting.row_attempt(each, int) for each in self.rows]
        return [each for each in attempts if each.submit <= until and since <= (each.end or until)]


class Scenario:
    def __init__(self, following):
        self.following, self.cluster, self.stored = following, Cluster(), following.stored
        self.restart()

    def restart(self, hosts=(), **settings):
        self.following.follow(Slurm(SlurmSettings(cluster="c", **settings), self.following.now, self.cluster), hosts)

    async def imported(self, fields, cluster):
        job, grants = accounting.from_fields(fields, cluster, int)
        for kind, rows in (Job, [job]), (Grant, grants):
            await self.following.store.change(partial(records.put, kind=kind, records=rows))

    async def at(self, second, listed=(), rows=()):
        self.cluster.listed, self.cluster.rows = list(listed), rows
        await self.following.poll(T + second)

    def grants(self):
        return self.stored(Grant, "node", "gpus", "gpu_indexes", "end_time")


@pytest.fixture
def scenario(tmp_path):
    with following_in(tmp_path, T) as following:
        yield Scenario(following)


async def test_a_running_job_has_its_exact_gpus_and_no_forecast_end(scenario):
    await scenario.at(0, [WAITING])
    assert scenario.stored(Job, "state", "reason", "start_time", "gpus") == [("pending", "Priority", None, 4)]
    await scenario.at(1, [RUNNING])
    assert scenario.stored(Job, "state", "reason", "end_time", "gpu_model") == [("running", None, None, "h100")]
    assert scenario.stored(Grant, "gpus", "workload") == [(1, "s0123456789ABC"), (3, "s0123456789ABC")]


@pytest.mark.parametrize("restarts", [False, True])
async def test_no_later_word_spreads_gpus_that_were_captured(scenario, restarts):
    await scenario.at(0, [RUNNING])
    for second in 10, 20, 200, 500, 1000:
        await scenario.at(second, [ENDED], [row()])
        assert scenario.grants() == EXACT
        if restarts:
            scenario.restart()


async def test_accounting_has_the_last_word_though_the_controller_speaks_longer(scenario):
    await scenario.at(0, [RUNNING])
    for second in 10, 140, 160:
        await scenario.at(second, [ENDED], [row(state="OUT_OF_MEMORY")])
    assert scenario.stored(Job, "state") == [("out_of_memory",)]


async def test_gpus_are_kept_if_the_job_ends_during_the_poll_that_first_sees_it(scenario):
    await scenario.at(5, [RUNNING], [row()])
    await scenario.at(20, [ENDED], [row()])
    assert scenario.grants() == EXACT


async def test_gpus_are_kept_through_a_long_outage_of_accounting(scenario):
    await scenario.at(-30)
    await scenario.at(0, [RUNNING], None)
    await scenario.at(10, [ENDED], None)
    await scenario.at(DAY, [], None)
    assert scenario.stored(ClusterState, "status") == [("failing",)]
    await scenario.at(DAY + 10, [], [row()])
    assert scenario.grants() == EXACT


@pytest.mark.parametrize("polled_before", [False, True])
async def test_gpus_are_kept_through_a_restart_while_accounting_is_down(scenario, polled_before):
    if polled_before:
        await scenario.at(-30)
    await scenario.at(0, [RUNNING], None)
    await scenario.at(10, [ENDED], None)
    scenario.restart()
    await scenario.at(20, [ENDED], None)
    await scenario.at(30, [], [row(state="OUT_OF_MEMORY", alloctres="gres/gpu=6")])
    assert (scenario.stored(Job, "state", "gpus"), scenario.grants()) == ([("out_of_memory", 4)], EXACT)


async def test_slices_stay_slices_where_accounting_counts_them_as_gpus(scenario):
    sliced = RUNNING | {"nodes": "n1", "gres_detail": ["gpu:2g.20gb:1(IDX:5)"]}
    await scenario.at(0, [sliced])
    await scenario.at(10, [], [row(nodelist="n1", alloctres="gres/gpu=1")])
    assert (scenario.stored(Job, "gpus"), scenario.grants()) == ([(2 / 7,)], [("n1", 2 / 7, None, T + 5)])


async def test_a_requeue_is_a_new_attempt_and_the_times_in_between_are_not_believed(scenario):
    await scenario.at(0, [RUNNING])
    await scenario.at(6, [RUNNING | {"job_state": ["PENDING", "COMPLETING"], "start_time": T + 5}])
    assert scenario.stored(Job, "state", "start_time") == [("running", T - 10)]
    await scenario.at(10, [WAITING | {"submit_time": T + 6}], [row(state="REQUEUED")])
    assert scenario.stored(Job, "attempt", "state") == [(T - 20, "requeued"), (T + 6, "pending")]
    assert scenario.grants() == EXACT


async def test_a_requeued_attempt_keeps_its_run_time_where_accounting_has_lost_its_start(scenario):
    await scenario.at(0, [RUNNING])
    for second in 10, 20:
        await scenario.at(second, [WAITING | {"submit_time": T + 6}], [row(state="REQUEUED", start="None")])
        assert scenario.stored(Job, "state", "start_time", "end_time")[1] == ("requeued", T - 10, T + 5)
        assert (held(scenario), scenario.grants()) == ([(-10, 5)], EXACT)
        scenario.restart()


async def test_a_resize_is_a_new_attempt_as_in_accounting(scenario):
    await scenario.at(0, [RUNNING])
    shrunk = RUNNING | {"resize_time": T + 5, "nodes": "n2", "gres_detail": ["gpu:h100:1(IDX:1)"]}
    await scenario.at(10, [shrunk], [row(state="RESIZING")])
    assert scenario.stored(Job, "start_time", "end_time", "gpus") == [(T - 10, T + 5, 4), (T + 5, None, 1)]


async def test_an_outage_is_filled_in_bounded_windows_and_a_reused_id_is_another_attempt(scenario):
    await scenario.at(0, [RUNNING])
    scenario.restart()
    scenario.cluster.windows.clear()
    await scenario.at(3 * DAY, [], [row(), row(submit=T + DAY, start=T + DAY, end=T + DAY + 60, nodelist="n1")])
    assert scenario.grants() == sorted([*EXACT, ("n1", 4.0, None, T + DAY + 60)], key=lambda each: each[:2])
    assert max(until - since for since, until in scenario.cluster.windows) == WINDOW_S
    scenario.cluster.windows.clear()
    await scenario.at(3 * DAY + 15)
    assert len(scenario.cluster.windows) == 1


async def test_without_accounting_a_vanished_job_ends_when_it_was_last_seen(scenario):
    scenario.restart(accounting=False)
    await scenario.at(5, [RUNNING], None)
    await scenario.at(500, [], None)
    assert (scenario.stored(Job, "state", "end_time"), scenario.grants()) == ([("unknown", T + 5)], EXACT)


async def test_a_vanished_job_waits_for_a_late_word_from_accounting(scenario):
    await scenario.at(0, [RUNNING])
    await scenario.at(200)
    await scenario.at(400)
    assert scenario.stored(Job, "end_time", "seen_time") == [(None, T)]
    await scenario.at(420, [], [row()])
    assert scenario.stored(Job, "state", "end_time") == [("completed", T + 5)]


async def test_a_runaway_record_counts_for_nothing(scenario):
    runaways = [row(state="RUNNING", end="Unknown"), row(jobid=8, state="RUNNING", end="Unknown", start=1, submit=1)]
    await scenario.at(5, [RUNNING], runaways)
    await scenario.at(700, [], runaways)
    assert scenario.stored(Job, "job", "state", "end_time") == [("7", "unknown", T + 5)]


@pytest.mark.parametrize(("tres", "stored"), [("gres/gpu=4", []), ("cpu=8", [("8", None, ["n1", "n2"])])])
async def test_a_job_without_gpus_in_its_accounts_is_unknown_only_where_they_are_not_kept(scenario, tres, stored):
    scenario.cluster.tres = tres
    on_cpus = ENDED | {"tres_alloc_str": "cpu=2"}
    await scenario.at(10, [on_cpus], [row(alloctres="cpu=2"), row(jobid=8, alloctres="cpu=2")])
    assert (scenario.stored(Job, "job", "gpus", "uncounted_nodes"), scenario.grants()) == (stored, [])


async def test_the_request_stands_in_where_gpus_are_not_in_the_accounts(scenario):
    scenario.cluster.tres = "cpu=8"
    await scenario.at(-15, [WAITING | {"tres_alloc_str": "", "node_count": 2, "tres_per_node": "gres/gpu:3"}])
    await scenario.at(10, [], [row(alloctres="cpu=2")])
    assert scenario.grants() == [("n1", 3, None, T + 5), ("n2", 3, None, T + 5)]


@pytest.mark.parametrize("shift", [0, 19_800])
@pytest.mark.parametrize("state", ["RUNNING", "PENDING"])
async def test_a_copy_that_was_imported_under_another_name_gives_way(scenario, shift, state):
    times = {"submit": T - 20 + shift, "start": T - 10 + shift, "end": ""}
    await scenario.imported(row(state=state, **times), "imported")
    await scenario.imported(row(submit=T - 1000, start=T - 910, end=T - 20, state="REQUEUED"), "imported")
    await scenario.imported(row(jobid=8), "imported")
    await scenario.at(0, [RUNNING])
    kept = [("c", "7", T - 20), ("imported", "7", T - 1000), ("imported", "8", T - 20)]
    assert scenario.stored(Job, "cluster", "job", "attempt") == kept
    assert sorted(set(scenario.stored(Grant, "cluster", "job", "attempt"))) == kept


@pytest.mark.parametrize("accounts", [False, True])
async def test_a_copy_that_was_imported_without_its_submit_time_gives_way(scenario, accounts):
    scenario.restart(accounting=accounts)
    await scenario.imported(row(state="RUNNING", submit="", end=""), "c")
    await scenario.at(-1, [{"job_id": 7}])
    await scenario.at(0, [RUNNING])
    assert (scenario.stored(Job, "attempt"), scenario.stored(Grant, "gpus")) == ([(T - 20,)], [(1,), (3,)])


async def test_another_followed_cluster_keeps_its_job_of_the_same_id_and_time(scenario):
    await scenario.at(0, [RUNNING])
    scenario.following.follow(Slurm(SlurmSettings(cluster="d"), scenario.following.now, scenario.cluster))
    await scenario.at(1, [RUNNING])
    assert scenario.stored(Job, "cluster") == [("c",), ("d",)]


@pytest.mark.parametrize("hosts", [(), ("n1", "n2")])
async def test_an_imported_guess_gives_way_and_the_time_since_the_import_is_filled_in(scenario, hosts):
    await scenario.imported(row(state="RUNNING", end="", nodelist="", elapsedraw=10), "c")
    scenario.restart(hosts)
    await scenario.at(DAY, [RUNNING], [row(jobid=8, nodelist="n1")])
    assert scenario.stored(Grant, "job", "node", "end_time") == [
        ("7", "n1", None),
        ("7", "n2", None),
        ("7", None, T - 10),
        ("8", "n1", T + 5),
    ]


async def test_a_list_that_cannot_be_read_ends_nothing(scenario):
    scenario.restart(accounting=False)
    await scenario.at(0, [RUNNING])
    await scenario.at(10, [{"job_id": 7}])
    assert scenario.stored(Job, "state") == [("running",)]
    assert scenario.stored(ClusterState, "detail") == [
        ("cannot read the controller's jobs: a job lacks its id, its state or its submit time",)
    ]


PERIODS = [(-10, 10), (100, 130), (300, 305)]


def as_slurm_tells_it(second, periods=PERIODS):
    """The controller's entry, and accounting's row once the job has ended. It is suspended between the periods."""
    changes = [time for period in periods for time in period if time <= second][1:]
    has_ended = second >= periods[-1][1]
    changes = changes[:-1] if has_ended else changes
    ran_s = sum(end - start for start, end in periods if changes and end <= changes[-1])
    job = RUNNING | {"suspend_time": T + changes[-1] if changes else 0, "pre_sus_time": ran_s}
    if not has_ended:
        return [job | {"job_state": ["SUSPENDED" if len(changes) % 2 else "RUNNING"]}], []
    end, suspended = periods[-1][1], periods[-1][1] - periods[0][0] - sum(last - first for first, last in periods)
    ended = job | {"job_state": ["COMPLETED"], "end_time": T + end, "gres_detail": []}
    return [ended] * (second < end + 60), [row(end=T + end, suspended=f"{suspended // 60}:{suspended % 60:02}")]


def held(scenario):
    grants = scenario.stored(Grant, "node", "gpus", "start_time", "end_time")
    return sorted((start - T, end and end - T) for node, gpus, start, end in grants if (node, gpus) == ("n1", 3))


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("polls", [[0, 20, 50, 110, 120, 140, 302, 310, 400], [20, 140, 310], [0, 110, 302, 400]])
async def test_a_suspended_job_holds_its_gpus_only_while_it_runs(scenario, polls, restarts):
    for second in polls:
        await scenario.at(second, *as_slurm_tells_it(second))
        if second in (20, 140):
            assert scenario.stored(Job, "state", "end_time") == [("suspended", None)]
            assert None not in [end for _, end in held(scenario)]
        if restarts:
            scenario.restart()
    assert (held(scenario), scenario.stored(Job, "state")) == (PERIODS, [("completed",)])


@pytest.mark.parametrize("polls", [[0, 310, 400], [0, 400], [20, 400], [140, 400], [400]])
async def test_the_gpu_time_is_right_however_many_suspensions_no_poll_saw(scenario, polls):
    await scenario.at(-30)
    for second in polls:
        await scenario.at(second, *as_slurm_tells_it(second))
    assert (
        sum(gpus * (end - start) for gpus, start, end in scenario.stored(Grant, "gpus", "start_time", "end_time"))
        == 220
    )


async def test_a_job_that_is_killed_while_suspended_is_found_in_accounting_at_its_suspension(scenario):
    for second in 20, DAY:
        await scenario.at(second, *as_slurm_tells_it(20))
    await scenario.at(DAY + 600, [], [row(state="CANCELLED", end=T + 10, suspended="00:00:00")])
    assert (held(scenario), scenario.stored(Job, "state")) == (PERIODS[:1], [("cancelled",)])


@pytest.mark.parametrize(
    ("hosts", "grants", "nodes"),
    [("ab", [("a", 3), ("b", 1)], [("a", 4), ("b", 4)]), ("aa", [("a", 4)], [("a", 8)])],
)
async def test_nodes_that_are_pods_take_the_names_of_their_hosts(scenario, hosts, grants, nodes):
    comment = '{{"namespace":"slurm","podName":"worker","node":"{}"}}'
    scenario.cluster.comments = dict(zip(("n1", "n2"), map(comment.format, hosts), strict=True))
    await scenario.at(0, [RUNNING])
    await scenario.at(10, [], [row()])
    assert scenario.grants() == [(*grant, None, T + 5) for grant in grants]
    assert scenario.stored(NodeState, "node", "gpus") == nodes
