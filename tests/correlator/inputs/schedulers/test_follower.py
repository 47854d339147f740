import asyncio

import pytest
from msgspec.structs import replace

from stallscope_correlator.common.records.clusters import ClusterState, NodeState, Reservation
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.common.settings.cluster import ClusterSettings
from stallscope_correlator.inputs.schedulers import PollResult, Scheduler, SchedulerError
from stallscope_correlator.store import records
from tests.support.schedulers import following_in

JOB = Job(cluster="c", job="1", attempt=100, state="running", start_time=110, gpus=8)
GRANTS = [Grant(cluster="c", job="1", attempt=100, node=node, gpus=4, start_time=110) for node in ("n1", "n2")]
NODES = [NodeState(cluster="c", node=node, state="available", gpus=4.0) for node in ("n1", "n2")]
WORKS = Reservation(cluster="c", name="works", nodes=["n1"], maintenance=True, start_time=150, end_time=900)


class Scripted(Scheduler):
    kind = "scripted"

    def __init__(self, *answers):
        super().__init__(ClusterSettings(cluster="c", period_s=0.01), None)
        self.answers, self.told, self.done, self.closed = list(answers), [], asyncio.Event(), False

    async def poll(self, known):
        self.told.append(known)
        if not self.answers:
            self.done.set()
            await asyncio.Future()
        if isinstance(answer := self.answers.pop(0), Exception):
            raise answer
        return answer

    async def close(self):
        self.closed = True


@pytest.fixture
def following(tmp_path):
    with following_in(tmp_path, 200) as opened:
        yield opened


async def polled(following, *answers, hosts=()):
    """At 200, 300 and so on."""
    following.follow(scheduler := Scripted(*answers), hosts)
    for number in range(len(answers)):
        await following.poll(200 + 100 * number)
    return scheduler


async def test_a_scheduler_is_told_what_has_not_ended(following):
    ended = replace(JOB, job="2", state="completed", end_time=120)
    scheduler = await polled(following, PollResult([JOB, ended], GRANTS), PollResult())
    known = scheduler.told[1]
    assert (known.seen_time, known.jobs, known.grants) == (200, [replace(JOB, seen_time=200)], GRANTS)


async def test_hosts_keep_their_own_nodes_and_the_jobs_that_run_there(following):
    elsewhere, waiting = replace(JOB, job="2"), Job(cluster="c", job="3", attempt=100, state="pending")
    grants = [*GRANTS, replace(GRANTS[1], job="2")]
    await polled(following, PollResult([JOB, elsewhere, waiting], grants, NODES), hosts={"n1"})
    assert following.stored(Job, "job") == [("1",)]
    assert following.stored(Grant, "job", "node") == [("1", "n1")]
    assert following.stored(NodeState, "node") == [("n1",)]


async def test_hosts_match_nodes_with_or_without_a_domain(following):
    await polled(following, PollResult(nodes=[replace(NODES[0], node="n1.example.org"), NODES[1]]), hosts={"N1"})
    assert following.stored(NodeState, "node") == [("n1.example.org",)]


async def test_an_imported_list_of_nodes_ends_where_a_scheduler_speaks_for_them(following):
    imported = [replace(each, cluster="imported", start_time=50) for each in NODES]
    await following.store.change(lambda change: records.put(change, NodeState, imported))
    await polled(following, PollResult(nodes=NODES[:1]))
    states = following.stored(NodeState, "cluster", "node", "end_time")
    assert states == [("c", "n1", None), ("imported", "n1", 200), ("imported", "n2", None)]


async def test_hosts_keep_a_grant_whose_node_is_unknown(following):
    await polled(following, PollResult([JOB], [replace(GRANTS[0], node=None)]), hosts={"n1"})
    assert (following.stored(Job, "job"), following.stored(Grant, "node", "gpus")) == ([("1",)], [(None, 4)])


async def test_a_grant_that_was_stored_before_hosts_were_set_still_ends(following):
    await polled(following, PollResult([JOB], GRANTS))
    await polled(following, PollResult([], [replace(each, end_time=250) for each in GRANTS]), hosts={"n1"})
    assert following.stored(Grant, "end_time") == [(250,), (250,)]


async def test_a_job_in_scope_ends_even_if_its_end_comes_without_grants(following):
    ended = replace(JOB, state="failed", end_time=250)
    await polled(following, PollResult([JOB], GRANTS), PollResult([ended]), hosts={"n1"})
    assert following.stored(Job, "state", "end_time") == [("failed", 250)]


async def test_a_failing_poll_ends_nothing_and_is_logged_once(following, caplog):
    down = SchedulerError("no controller")
    await polled(following, PollResult([JOB], GRANTS, NODES, [WORKS]), down, down)
    assert following.stored(ClusterState, "status", "detail", "seen_time") == [("failing", "no controller", 200)]
    assert following.stored(Job, "end_time", "seen_time") == [(None, 200)]
    assert following.stored(NodeState, "end_time") == [(None,), (None,)]
    assert following.stored(Reservation, "end_time") == [(900,)]
    assert caplog.text.count("no controller") == 1


async def test_trouble_keeps_what_was_read_and_holds_the_time_back_until_it_clears(following):
    scheduler = await polled(following, PollResult(), PollResult([JOB], troubles=["no accounts"]), PollResult())
    assert [(known.seen_time, len(known.jobs)) for known in scheduler.told] == [(None, 0), (200, 0), (200, 1)]
    assert following.stored(ClusterState, "status", "detail", "seen_time") == [("ok", None, 400)]


async def test_a_node_gets_a_new_state_only_when_it_changes(following):
    drained = replace(NODES[0], state="drained", reason="Xid 79")
    await polled(following, *(PollResult(nodes=[node]) for node in (NODES[0], NODES[0], drained)))
    states = following.stored(NodeState, "state", "start_time", "end_time")
    assert states == [("available", 200, 400), ("drained", 400, None)]


@pytest.mark.parametrize(("start", "end", "stored_end"), [(150, 900, 300), (500, 900, 500), (150, 250, 250)])
async def test_a_deleted_reservation_ends_now_unless_it_had_ended_or_not_begun(following, start, end, stored_end):
    planned = replace(WORKS, start_time=start, end_time=end)
    await polled(following, PollResult(reservations=[planned]), PollResult(reservations=[]))
    assert following.stored(Reservation, "start_time", "end_time") == [(start, stored_end)]


async def test_a_follower_outlives_a_bug_and_closes_its_scheduler(following, caplog):
    following.follow(scheduler := Scripted(*[ZeroDivisionError()] * 7, PollResult([JOB])))
    running = asyncio.create_task(following.follower.run())
    await scheduler.done.wait()
    running.cancel()
    await asyncio.wait([running])
    assert (following.stored(Job, "job"), scheduler.closed) == ([("1",)], True)
    assert caplog.text.count("a poll failed") == 3
