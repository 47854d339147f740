import asyncio
import io
from itertools import pairwise

from msgspec.structs import replace
from rich.console import Console

from stallscope_collector import wire
from stallscope_collector.service import together
from stallscope_correlator.app.demo import banner, history, live_feed
from stallscope_correlator.app.demo.cluster_file import PAST_S
from stallscope_correlator.app.demo.records import by_kind, scheduler_records
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.common.records.jobs import Job
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.store import inbox
from tests.support.commands import eventually


def test_the_first_fault_goes_through_ingest_and_is_printed(demo, tmp_path):
    shown, start = io.StringIO(), demo.began + PAST_S + 44.9
    times = iter([start])
    with inbox.recording(tmp_path) as put:
        for kind, rows in by_kind(scheduler_records(demo, PAST_S)).items():
            put(kind, rows)

    def later():
        return start + 50

    async def until_shown():
        await asyncio.to_thread(eventually, lambda: "sim-nfs01:/datasets" in shown.getvalue())

    async def run():
        async with serving(CorrelatorSettings(data=tmp_path, listen="127.0.0.1:0"), later, cycle_s=1) as address:
            await together(
                lambda: live_feed.play(demo, address, tmp_path, lambda: next(times, later())),
                lambda: banner.follow(Console(file=shown), tmp_path, demo.began),
                until_shown,
            )

    asyncio.run(run())
    assert shown.getvalue().startswith("[SIMULATED]")
    assert " opened " in shown.getvalue()


def test_each_fault_of_the_first_round_meets_a_running_job(demo):
    for each in history.episodes(demo):
        demo.kill_job(each.scripted, each.start_s + history.BEFORE_S)
    for number, scripted in enumerate(each for each in demo.script.faults if each.recurs):
        now_s = PAST_S + 120 + number * live_feed.SPACING_S
        running = {
            each.name for each in scheduler_records(demo, now_s) if isinstance(each, Job) and each.state == "running"
        }
        assert scripted.slot in running, scripted.about


def test_the_last_raw_rows_of_the_past_end_where_the_live_part_begins(demo):
    """Analysis would book a gap between them as unmeasured."""
    assert max(each.end_s for each in history.episodes(demo)) == PAST_S


def test_after_a_long_sleep_it_sends_little_and_keeps_little(demo):
    fleet = live_feed.SimulatedAgents(demo, PAST_S + 60)
    records, bodies = fleet.advance(PAST_S + 8 * 3600)
    times = wire.decode(bodies[0]).tables["gpu"].times
    assert max(times) - min(times) < live_feed.LONGEST_BACKLOG_S
    assert sum(isinstance(each, Job) and each.state == "node_fail" for each in records) >= 10
    assert max(map(len, demo.schedule.slot_jobs)) == 2
    assert max(map(len, demo.schedule.node_periods)) <= 2

    states = [each for each in records if isinstance(each, NodeState)]
    spans = sorted((each.node, each.start_time, each.end_time) for each in states)
    assert all(one[2] == other[1] for one, other in pairwise(spans) if one[0] == other[0])


def test_an_incident_is_told_when_it_opens_changes_and_ends():
    lists = {name: [] for name in ("nodes", "risks", "evidence", "ruled_out", "not_measured")}
    figures = {"gpus": 8, "jobs": 1, "lost_gpu_seconds": 1, "start_time": 0, "detected_time": 20, "seen_time": 60}
    opened = Incident(
        id="a",
        phase="ongoing",
        severity="warning",
        owner="storage",
        cause="storage",
        summary="slow",
        **lists,
        **figures,
    )
    ended = replace(opened, phase="recovered", end_time=180)

    def printed(before, now):
        return [line.plain for line in banner.changes({each.id: each for each in before}, [now])]

    assert printed([], opened) == ["[SIMULATED] 00:00:20 UTC a opened  1 job on 8 GPUs: slow"]
    assert printed([opened], replace(opened, gpus=16)) == printed([ended], ended) == []
    assert printed([opened], replace(opened, part="x")) == ["[SIMULATED] 00:01:00 UTC a revised  1 job on 8 GPUs: slow"]
    assert printed([opened], ended) == ["[SIMULATED] 00:03:00 UTC a resolved, lasted 60 s  1 job on 8 GPUs: slow"]
