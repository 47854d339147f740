"""The reports that read the ledger: usage, capacity, losses and goodput."""

import pytest
from msgspec.structs import replace

from stallscope_correlator.common.records.clusters import Reservation
from tests.support.planning import at, booked, job, minutes, node, pick, report, words, write

TRAINS = job("1", 0, 4, team="vision", owner="u1")
HOARDS = job("2", 2, 4, 2, node="n2", submit=1, uuids=["a", "b"], team="speech", owner="u2")
PRICES = ("--price", "h100=2", "--price", "A10=0,5", "--currency", "EUR")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write(
        tmp_path_factory.mktemp("accounts"),
        *TRAINS,
        *HOARDS,
        node("n1", 0, 4, model="NVIDIA H100 80GB"),
        node("n2", 0, 4, gpus=4, model="A100"),
        node("n3", 0, 1, "down"),
        node("n3", 1, 4),
        Reservation(cluster="c", name="r", nodes=["n3"], maintenance=False, start_time=at(1), end_time=at(4)),
        ledger=[
            *booked(TRAINS, 0, 2, "working"),
            *booked(TRAINS, 2, 3, "storage", rules_version=2),
            *booked(TRAINS, 3, 3.5, "unknown", rules_version=2),
            *booked(HOARDS, 2, 4, "idle", rules_version=2),
        ],
        gpu=[
            *minutes(0, 4, node="n2", gpu="a", utilisation_pct=10, power_w=100),
            *minutes(3, 4, node="n2", gpu="b", utilisation_pct=40, power_w=None),
            *minutes(0, 4, node="n2", gpu="free", utilisation_pct=0, power_w=70),
            *(row for card in "12345678" for row in minutes(0, 1, gpu=card, utilisation_pct=90, power_w=500)),
        ],
        gpu_info=[row for card in "12345678" for row in minutes(0, 0.01, gpu=card)],
    )


def test_usage_keeps_allocation_apart_from_activity_and_does_not_charge_for_the_infrastructure(data):
    rows = report("usage", data, *PRICES, "--pue", "1.5")
    parts = [
        f"{part}_gpu_hours" for part in ("allocated", "working", "idle", "infrastructure", "unexplained", "unmeasured")
    ]
    assert pick(rows, "team", *parts) == [("vision", 32, 16, 0, 8, 4, 4), ("speech", 4, 0, 4, 0, 0, 0)]
    assert pick(rows, "cost", "charged_cost", "unpriced_gpu_hours") == [(64, 48, None), (None, None, 4)]
    assert pick(rows, "utilisation_pct", "energy_kwh", "energy_coverage_pct") == [(90, 6, 25), (20, 0.3, 50)]
    assert pick(rows, "coverage_pct", "currency", "rules_versions") == [(87.5, "EUR", [1, 2]), (100, "EUR", [1, 2])]


def test_usage_is_clipped_to_a_range_that_is_typed_in_a_zone(data):
    flags = ("--from", "2 March 2026 07:00", "--to", "2026-03-02 08:15:30", "--timezone", "asia/kolkata")
    rows = report("usage", data, *flags, "--by", "hour")
    assert pick(rows, "period", "allocated_gpu_hours") == [
        ("2026-03-02T07:00:00+05:30", 9),
        ("2026-03-02T08:00:00+05:30", pytest.approx(10 * 15.5 / 60)),
    ]
    assert pick(rows[:1], "range_end", "timezone") == [("2026-03-02T08:15:30+05:30", "Asia/Kolkata")]


def test_time_that_nobody_measured_is_not_said_to_be_without_work(tmp_path):
    [row] = report("usage", write(tmp_path, *TRAINS), "--by", "job", "--price", "3")
    assert pick([row], "job", "working_gpu_hours", "energy_kwh", "coverage_pct", "cost") == [("1", None, None, 0, 96)]


def test_installed_time_adds_up(data):
    parts = [
        f"{part}_gpu_hours" for part in ("installed", "unavailable", "reserved", "fragmented", "no_demand", "allocated")
    ]
    assert pick(report("capacity", data, "--by", "node"), "node", *parts) == [
        ("n1", 32, 0, 0, 0, 0, 32),
        ("n3", 32, 8, 24, 0, 0, 0),
        ("n2", 16, 0, 0, 4, 8, 4),
    ]


def test_jobs_on_unnamed_nodes_do_not_make_the_cluster_look_empty(tmp_path):
    said = words("capacity", write(tmp_path, node("n1", 0, 4), *job("1", 0, 4, node=None)))
    assert "not every job's nodes are known" in said
    assert "Jobs held 0%" not in said


def test_losses_say_what_each_cause_would_give_back_and_mark_new_rules(data):
    rows = report("losses", data, "--price", "2")
    assert pick(rows, "cause", "blame", "lost_gpu_hours", "lost_gpus", "lost_cost", "of_measured_pct") == [
        ("storage", "infrastructure", 8, 2, 16, 25),
        ("idle", "job", 4, 1, 8, 12.5),
        ("unknown", "unexplained", 4, 1, 8, 12.5),
    ]
    said = words("losses", data, "--from", "2026-03", "--to", "2026-03-02 04:00")
    assert "25.0% is unexplained" in said
    assert "Only 4 h 00 min of the range was measured" in said
    assert "The rules changed to version 2 at 2026-03-02 02:00" in said


def test_goodput_is_only_met_for_sure_where_unmeasured_time_could_not_change_that(data):
    rows = report("goodput", data, "--by", "team", "--goodput-target", "55%")
    assert pick(rows, "team", "at_least_pct", "at_most_pct", "shortfall_gpu_hours", "verdict") == [
        ("speech", 0, 0, 2.2, "missed"),
        ("vision", 50, 62.5, 0, "met where measured"),
    ]


def test_goodput_is_set_against_the_time_before(data):
    said = words("goodput", data, "--from", "2026-03-02 02:00", "--by", "cluster")
    assert "Goodput was 0%, after 100%" in said
    assert "8 GPUs were allocated and 100% of their time was measured; now 10 GPUs and 80.0%. The rules changed" in said


def test_a_grant_finds_its_gpus_by_their_device_files_or_by_its_own_processes(tmp_path):
    uid = "0a1b2c3d-0000-4000-8000-123456789abc"
    (slurm, numbered), (pod, unnamed) = job("7", 0, 1, 1), job("ns/serve", 0, 1, 1)
    cards = {"a": (1, 10), "b": (0, 20), "c": (2, 30)}
    write(
        tmp_path,
        slurm,
        pod,
        replace(numbered, gpu_indexes=[0]),
        replace(unnamed, workload=f"pod-{uid}"),
        gpu=[row for gpu, (_, busy) in cards.items() for row in minutes(0, 1, gpu=gpu, utilisation_pct=busy)],
        gpu_info=[row for gpu, (minor, _) in cards.items() for row in minutes(0, 1, gpu=gpu, minor=minor)],
        gpu_holder=minutes(
            0.5, 1, gpu="c", pid=5, workload=f"/kubepods.slice/kubepods-pod{uid.replace('-', '_')}.slice"
        ),
    )
    assert pick(report("usage", tmp_path, "--by", "job"), "job", "utilisation_pct") == [("7", 20), ("ns/serve", 30)]
