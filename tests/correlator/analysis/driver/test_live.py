"""A running correlator takes rows from ingest, and still gives the results of one undisturbed run."""

import gc
from contextlib import ExitStack
from itertools import islice

import pytest
from msgspec.structs import replace

from stallscope_collector import disk, wire
from stallscope_correlator.analysis.driver.live import GIVEN_UP_AFTER_S, watermark
from stallscope_correlator.analysis.driver.rerun import LONGEST_WAIT_S, Rerunner
from stallscope_correlator.app.pipeline import Pipeline
from stallscope_correlator.app.server.clock_check import ClockCheck
from stallscope_correlator.common.records.jobs import Grant
from stallscope_correlator.store import manifest, records
from stallscope_correlator.store.background import BackgroundStore, OutdatedError
from stallscope_correlator.store.manifest import FOREVER, Manifest
from stallscope_correlator.store.writer import open_store
from tests.support.reanalysis import differences, results
from tests.support.scenes import BEGAN, WORKLOAD, batches, edit, everything, phase, store_scenes

STEP_S = 23
TOTALS = {"totals": "SELECT sum(gpu_ms) // 1000, (SELECT count(*) FROM stalls) FROM ledger"}


@pytest.fixture(scope="module")
def scenes():
    """One job on two nodes. The second is silent across the ends of steps, once for long."""
    first = phase("resnet", 40) + phase("slow disk", 50) + phase("resnet", 140)
    silent = {*range(20, 24), *range(43, 48), *range(107, 123)}
    return {"n1": first, "n2": [[] if second in silent else rows for second, rows in enumerate(first)]}


@pytest.fixture(scope="module")
def undisturbed(scenes, tmp_path_factory):
    store_scenes(folder := tmp_path_factory.mktemp("undisturbed"), **scenes)
    found = everything(folder)
    assert len(found["stalls"]) == 1
    assert {row[3] for row in found["ledger"]} >= {"working", "storage", "unmeasured"}
    return found


def running(store, nodes=0):
    """It waits for no node."""
    with store.change() as change:
        change.manifest.latest |= dict.fromkeys(map(str, range(nodes)), BEGAN)
    return Pipeline(store, 600, now=lambda: FOREVER)


def take(pipeline, *some):
    if some:
        pipeline.log.append([wire.encode(batch) for batch in some])
    pipeline.run_live()


@pytest.mark.parametrize("nodes", [0, 1024], ids=["at once", "in a large fleet, when time stands still"])
def test_rows_that_are_a_little_late_are_worked_in_without_a_rerun(nodes, scenes, undisturbed, tmp_path):
    first, second = (list(batches(scene, node, STEP_S)) for node, scene in scenes.items())
    delays = {1: 1, 2: 2, 7: 2}
    with open_store(tmp_path) as store:
        pipeline = running(store, nodes)
        for turn, batch in enumerate(first):
            take(pipeline, batch, *(each for i, each in enumerate(second) if i + delays.get(i, 0) == turn))
        assert bool(differences(everything(tmp_path), undisturbed)) == bool(nodes)
        take(pipeline)
        assert [rerun for rerun in store.manifest.reruns if rerun.until > BEGAN + 2 * STEP_S] == []
    assert not differences(everything(tmp_path), undisturbed)


def test_a_large_fleet_starts_over_only_once_its_agents_are_silent(scenes, undisturbed, tmp_path):
    first, second = (list(batches(scene, node, STEP_S)) for node, scene in scenes.items())
    with open_store(tmp_path) as store:
        pipeline = running(store, nodes=1024)
        for both in zip(first[:-1], second[:-1], strict=True):
            take(pipeline, *both)
        take(pipeline, first[-1])
        for silent_s, late in (GIVEN_UP_AFTER_S // 2, [second[-1]]), (GIVEN_UP_AFTER_S, []):
            assert differences(everything(tmp_path), undisturbed)
            pipeline._now = lambda silent_s=silent_s: store.manifest.newest + silent_s
            take(pipeline, *late)
    assert not differences(everything(tmp_path), undisturbed)


def cycles(pipeline, scenes, withheld=(), until_cycle=None):
    """Each takes ten seconds of both nodes, and waits for the other thread. Some batches of the second come late."""
    first, second = (list(batches(scene, node, 10)) for node, scene in scenes.items())
    for cycle, batch in enumerate(first):
        due = (each for i, each in enumerate(second) if cycle == (until_cycle if i in withheld else i))
        take(pipeline, batch, *due)
        pipeline._analysis._thread.submit(lambda: None).result()
        yield pipeline.store.manifest.final_until - BEGAN


def run_until_it_waits(rerunner):
    while rerunner.step():
        pass


@pytest.mark.parametrize("is_overtaken", [False, True])
def test_a_large_fleets_minute_is_made_final_beside_the_cycles(is_overtaken, scenes, undisturbed, tmp_path):
    with open_store(tmp_path) as store:
        pipeline = running(store, nodes=100)
        final_times = list(cycles(pipeline, scenes, withheld=[1] * is_overtaken, until_cycle=15))
        # The minute is due after 143 s, and is stored one cycle later.
        assert final_times[14:16] == [-37, 23]
        assert [rerun.nodes for rerun in store.manifest.reruns] == [{"n2"}] * is_overtaken
        pipeline._analysis.forget()
        pipeline.cycle()
        pipeline.cycle()
    assert not differences(everything(tmp_path), undisturbed)


@pytest.mark.parametrize("is_mid_step", [False, True])
def test_a_rerun_also_corrects_the_minute_that_is_made_final_meanwhile(is_mid_step, scenes, undisturbed, tmp_path):
    with open_store(tmp_path) as store:
        pipeline = running(store, nodes=100)
        rerunner, coming = pipeline._rerunner, cycles(pipeline, scenes, withheld=range(1, 5), until_cycle=19)
        list(islice(coming, 20))
        if is_mid_step:  # The next minute begins from a state that the step has yet to correct.
            advance = rerunner._advance
            rerunner._advance = lambda *given: (next(coming, None), advance(*given))[1]
        else:
            next(coming)
        run_until_it_waits(rerunner)
        assert store.manifest.final_until == BEGAN + 23, "the next minute is stored already"
        next(coming)
        run_until_it_waits(rerunner)
        next(coming, None)
        pipeline._analysis.forget()
        pipeline.cycle()
    assert not differences(everything(tmp_path), undisturbed)


def test_late_rows_of_a_job_that_ran_only_in_the_minute_being_made_final_are_booked(tmp_path):
    brief = phase("resnet", 10, **{table: {"workload": f"{WORKLOAD}0"} for table in ("gpu_holder", "cgroup", "tasks")})
    scenes = {"n1": phase("resnet", 230), "n2": phase("resnet", 70) + brief + phase("resnet", 150)}
    store_scenes(tmp_path / "on time", **scenes)
    with open_store(tmp_path / "late") as store:
        pipeline = running(store, nodes=100)
        coming = cycles(pipeline, scenes, withheld=range(1, 9))
        list(islice(coming, 21))
        assert store.manifest.finalising_until == BEGAN + 83
        pipeline.log.append([wire.encode(batch) for batch in islice(batches(scenes["n2"], "n2", 10), 1, 9)])
        pipeline._flush()
        run_until_it_waits(pipeline._rerunner)
        list(coming)
        pipeline._analysis.forget()
        pipeline.cycle()
        pipeline.cycle()
    assert not differences(everything(tmp_path / "late"), everything(tmp_path / "on time"))


def test_a_rerun_calls_off_a_minute_that_is_never_made_final(scenes, undisturbed, tmp_path):
    with open_store(tmp_path) as store:
        pipeline, clock = running(store, nodes=100), [0]
        coming = cycles(pipeline, scenes, withheld=range(1, 5), until_cycle=20)
        list(islice(coming, 21))
        rerunner = Rerunner(store, 600, monotonic=lambda: clock[0])
        for clock[0], waits in (0, True), (LONGEST_WAIT_S - 1, True), (LONGEST_WAIT_S, False):
            run_until_it_waits(rerunner)
            assert bool(store.manifest.reruns) == waits
        list(coming)
        pipeline._analysis.forget()
        pipeline.cycle()
    assert not differences(everything(tmp_path), undisturbed)


def test_a_damaged_last_state_books_nothing_twice_in_a_large_fleet(scenes, undisturbed, tmp_path):
    with open_store(tmp_path) as store:
        pipeline = running(store, nodes=100)
        coming = cycles(pipeline, scenes)
        list(islice(coming, 18))
        (tmp_path / store.manifest.states[store.manifest.final_until]).write_bytes(b"damaged")
        list(coming)
        pipeline._analysis.forget()
        pipeline.cycle()
    assert not differences(everything(tmp_path), undisturbed)


def test_a_late_grant_also_reaches_the_processes_that_were_seen_before_it(tmp_path):
    scene = phase("resnet", 300)
    grants = [Grant(cluster="c", job="7", attempt=BEGAN, node="n1", gpus=1, start_time=BEGAN + 75)]
    store_scenes(on_time := tmp_path / "on time", records=grants, n1=scene)
    with open_store(late := tmp_path / "late") as store:
        pipeline = running(store)
        for batch in batches(scene, seconds_each=30):
            take(pipeline, batch)
        with store.change() as change:
            records.put(change, Grant, grants)
        pipeline.cycle()
        take(pipeline)
    assert not differences(everything(late), everything(on_time))


def test_old_manifests_are_freed_without_a_garbage_collection(scenes, tmp_path):
    """A running correlator collects seldom."""

    def manifests():
        return sum(type(each) is Manifest for each in gc.get_objects())

    with open_store(tmp_path) as store, ExitStack() as stack:
        pipeline = running(store)
        gc.collect()
        gc.disable()
        stack.callback(gc.enable)
        for both in zip(*(batches(scene, node, 60) for node, scene in scenes.items()), strict=True):
            take(pipeline, *both)
        before = manifests()
        gc.collect()
        assert manifests() == before


@pytest.mark.parametrize("failing", [0, 1], ids=["flush", "analysis"])
def test_a_change_that_is_not_published_books_nothing_twice(failing, scenes, undisturbed, tmp_path, monkeypatch):
    def write(path, content):
        if path.name == manifest.NAME and next(attempts) == failing:
            raise OSError("the disk is full")
        written(path, content)

    first, second = zip(*(batches(scene, node, 115) for node, scene in scenes.items()), strict=True)
    written, attempts = disk.write_atomically, iter(range(100))
    with open_store(tmp_path) as store:
        take(pipeline := running(store), *first)
        monkeypatch.setattr(disk, "write_atomically", write)
        take(pipeline, *second)
        assert results(tmp_path, TOTALS)["totals"] == [(2 * 115 - 8, 1)]
        take(pipeline)
        assert pipeline.failures.total() == 1
    assert not differences(everything(tmp_path), undisturbed)


def test_a_long_rerun_holds_up_no_new_stall_and_goes_on_after_a_restart(tmp_path):
    scene = phase("resnet", 280) + phase("slow disk", 40)
    late, *early, newest = batches(scene, seconds_each=40)
    with open_store(tmp_path) as store:
        pipeline = running(store, nodes=2048)  # So many that a step is one minute.
        take(pipeline, *early)
        take(pipeline, late, newest)
        with store.change() as change:  # On all nodes.
            change.manifest.reruns = (replace(change.manifest.reruns[0], nodes=None),)
        totals = results(tmp_path, TOTALS)["totals"]
        for rerunner in [Rerunner(store, 600)] * 2 + [Rerunner(store, 600)]:
            rerunner.step()
            totals += results(tmp_path, TOTALS)["totals"]
        assert not store.manifest.reruns
    assert totals == [(280, 1), (303, 1), (320, 1), (320, 1)]


@pytest.fixture
def with_a_rerun(tmp_path):
    """Two jobs on a node each. The first minute of one came late."""
    other = edit(phase("resnet", 400), **{table: {"workload": f"{WORKLOAD}8"} for table in ("gpu_holder", "cgroup")})
    first, late, *rest = batches(phase("resnet", 400), seconds_each=40)
    with open_store(tmp_path) as store:
        take(pipeline := running(store), first, *rest, *batches(other, "n2", 400))
        take(pipeline, late)
        yield store


def test_a_rerun_analyses_only_the_jobs_on_the_late_node(with_a_rerun, tmp_path):
    graced = {"jobs": "SELECT DISTINCT job FROM ledger WHERE state = 'startup'"}
    assert results(tmp_path, graced)["jobs"] == [("7",), ("78",)]
    with with_a_rerun.change() as change:
        change.manifest.analyse_from(BEGAN + 1, BEGAN + 2, ["n1"])
    rerunner = Rerunner(with_a_rerun, startup_grace_s=0)
    while rerunner.step():
        pass
    assert results(tmp_path, graced)["jobs"] == [("78",)]


def test_after_a_rerun_the_next_waits_for_as_long_as_that_took(with_a_rerun):
    times = iter([0, 0, 0, 10, 19, 20, 20, 20])
    rerunner = Rerunner(with_a_rerun, 600, monotonic=lambda: next(times))
    assert not rerunner.step_unless_resting()
    with with_a_rerun.change() as change:
        change.manifest.analyse_from(BEGAN + 250, BEGAN + 251, ["n1"])
    assert (rerunner.step_unless_resting(), len(with_a_rerun.manifest.reruns)) == (False, 1)
    assert (rerunner.step_unless_resting(), len(with_a_rerun.manifest.reruns)) == (False, 0)


def test_a_clock_that_is_set_back_during_a_rerun_books_nothing_twice(with_a_rerun, tmp_path):
    class Interrupted(BackgroundStore):
        def change(self):
            ClockCheck(with_a_rerun, lambda: BEGAN + 100).run()
            return super().change()

    with pytest.raises(OutdatedError):
        Rerunner(Interrupted(with_a_rerun), 600).step()
    with with_a_rerun.change() as change:
        change.manifest.latest["n1"] = BEGAN + 400
    running(with_a_rerun).cycle()
    assert results(tmp_path, TOTALS)["totals"] == [(800, 0)]


def test_a_clock_that_is_behind_results_that_cannot_be_made_again_withdraws_nothing(with_a_rerun, tmp_path):
    before = everything(tmp_path)
    with with_a_rerun.change() as change:
        change.manifest.raw_from = BEGAN + 400
    ClockCheck(with_a_rerun, lambda: BEGAN + 30).run()
    Pipeline(with_a_rerun, 600, now=lambda: BEGAN + 30).run_live()
    assert everything(tmp_path) == before


@pytest.mark.parametrize(
    ("latest", "expected"),
    [
        pytest.param({"a": 999, "b": 995}, 995, id="waits for the slowest"),
        pytest.param({"a": 999, "b": 975}, 990, id="but ten seconds at most"),
        pytest.param({"a": 999, "b": 100}, 999, id="and not for one that is long gone"),
        pytest.param({"a": 500, "b": 100}, 500, id="never beyond the data"),
        pytest.param({"a": 2000}, 1000, id="nor into the future"),
    ],
)
def test_watermark(latest, expected):
    assert watermark(Manifest(version=1, latest=latest), now=1000.4) == expected
