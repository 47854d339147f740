from datetime import UTC, datetime, timedelta

import pytest

from stallscope_collector import __version__
from stallscope_correlator.common.records.clusters import ClusterState
from stallscope_correlator.common.records.wiring import Wiring
from stallscope_correlator.common.security.certificate_authority import SERVER_LASTS, CertificateAuthority
from tests.support.doctor import NOW
from tests.support.history import DAY, HOUR


@pytest.mark.parametrize("check", ["agents", "analysis", "certificates", "clocks", "signals", "sources", "topology"])
def test_no_data_is_not_health(patient, check):
    assert [line.partition(":")[0] for line in patient.check(check)] == ["unchecked"]


def test_nodes_are_told_apart_by_why_they_are_missing(patient):
    assert patient.check("nodes") == ["problem: No agent has reported yet."]
    patient.add("host", "n1.example.org", cpus=1)
    patient.schedule("n1")
    patient.schedule("login", gpus=0)
    assert patient.check("nodes") == ["ok: 1 node reporting, and none missing."]

    patient.add("host", "n2 n3", ago=31, cpus=1)
    patient.add("host", "old", ago=2 * DAY, cpus=1)
    patient.schedule("n2 n4 n5")
    patient.schedule("n3", state="drained")
    assert patient.check("nodes") == [
        "problem: 2 nodes (n[4-5]): in the scheduler, but never heard from.",
        "problem: n2: no longer reporting.",
        "warning: old: silent for over a day, and in no scheduler.",
        "warning: n3: silent, and down or drained in the scheduler.",
    ]


@pytest.mark.parametrize(
    ("offsets_ms", "said"),
    [
        ([100, -400, 0], "ok: All are within 0.4 s of this host's."),
        ([100, -40_000, 0], "warning: n1: the clock is up to 40 s off this host's. Rows are corrected for it."),
        ([40_000, 40_000, 0], "problem: This host's clock is 40 s ahead of most nodes'."),
        ([None], "unchecked: No agent has measured its clock yet."),
    ],
)
def test_clocks(patient, offsets_ms, said):
    patient.add("agent", "n0", ago=60, clock_offset_ms=99_000)
    for number, offset in enumerate(offsets_ms):
        patient.add("agent", f"n{number}", clock_offset_ms=offset)
    assert patient.check("clocks") == [said]


def test_agents_that_lose_batches_fall_behind_or_are_of_another_release(patient):
    patient.add("agent", "n1", version=__version__, spooled_batches=1, lost_batches_total=0)
    assert patient.check("agents") == [f"ok: All run {__version__}, and have lost nothing."]
    patient.add("agent", "n2", version="0.0.1", spooled_batches=500, lost_batches_total=3)
    assert patient.check("agents") == [
        "warning: n2: batches lost since the agent started: 3.",
        "warning: n2: batches that wait to be sent: 500.",
        f"warning: n2: the agent is 0.0.1, and this is {__version__}.",
    ]


def test_a_source_is_one_finding_for_all_its_nodes_and_only_while_it_fails(patient):
    patient.add("source_health", "n1 n2", source="nvidia", status="failing", detail="driver mismatch")
    patient.add("source_health", "n3", source="nvidia", status="ok")
    patient.add("source_health", "n1", ago=40, source="tcp", status="failing", detail="since mended")
    patient.add("source_health", "n1", source="tcp", status="ok")
    patient.add("source_health", "n1", source="amd", status="absent", detail="no driver")
    patient.add("source_health", "n1", ago=HOUR, source="ufm", status="failing", detail="since switched off")
    for target in ("pdu2", "pdu1"):
        patient.add("source_health", "facility", source=f"snmp/{target}", status="failing", detail=f"{target} is mute")
    assert patient.check("sources") == [
        "problem: 2 nodes (n[1-2]): `nvidia` is failing: driver mismatch",
        "problem: facility: `snmp` is failing for 2 devices, such as `snmp/pdu1`: pdu1 is mute",
        "ok: Sound wherever they run: tcp.",
    ]


def test_schedulers(patient):
    assert patient.check("schedulers")[0].startswith("warning: This configuration has none")
    patient.put(
        ClusterState(cluster="a", scheduler="slurm", status="ok", seen_time=NOW - 20, start_time=1),
        ClusterState(cluster="b", scheduler="slurm", status="failing", detail="no munge", start_time=1),
        ClusterState(cluster="c", scheduler="slurm", status="ok", seen_time=NOW - HOUR, start_time=1),
    )
    assert patient.check("schedulers", slurm=[{"cluster": name} for name in "abcd"]) == [
        "ok: a (slurm) answers.",
        "problem: b does not answer: no munge",
        "problem: c was last asked at 2024-10-03 23:00:00 UTC.",
        "problem: d has never been asked.",
    ]


def test_gaps_in_the_topology_count_only_gpu_nodes_of_the_trial(patient, tmp_path):
    patient.add("gpu", "N1.example.org n2 n9", gpu="a")
    patient.add("host", "facility", cpus=1)
    wired = [("n1", "leaf"), ("n2", "leaf"), ("n1", "rack")]
    patient.put(*(Wiring(node=node, kind=kind, part="p", start_time=1) for node, kind in wired))
    gone, *gaps = patient.check("topology", hosts="n[1-2],facility", topology={"files": [str(tmp_path / "gone*.csv")]})
    assert gone.startswith("problem: [Errno 2]")
    assert gaps == [
        "ok: The leaf of each of 2 nodes is known.",
        "warning: n2: no rack is known, so none can be blamed.",
        "warning: 2 nodes (N1.example.org,n2): no feed is known, so none can be blamed.",
    ]


@pytest.mark.parametrize(("lag_s", "said"), [(60, "ok: It is 60 s behind"), (600, "problem: It is 10 min behind")])
def test_analysis(patient, lag_s, said):
    patient.add("host", "n1", ago=0, cpus=1)
    with patient.store.change() as change:
        change.manifest.analysed_until = NOW - lag_s
    assert patient.check("analysis")[0].startswith(said)


def test_a_disk_that_is_full_or_will_be_before_rows_expire(patient):
    patient.add("host", "n1", ago=DAY + 1, cpus=1)
    patient.add("host", "n1", cpus=1)
    with (patient.store.folder / next(iter(patient.store.manifest.files)).path).open("ab") as sparse:
        sparse.truncate(10 * 2**30)
    assert patient.check("disk")[0].endswith("about 10.00 GiB a day: it will be full in 10.0 days.")
    assert patient.check("disk", retention={"raw_days": 7})[0].startswith("ok")
    assert patient.check("disk", retention={"disk_budget_gib": 50})[0].startswith("ok")
    patient.free_gib = 0.5
    assert patient.check("disk")[0].startswith("problem: Only 0.5 GiB")


@pytest.mark.parametrize(("days_left", "status"), [(40, "ok"), (20, "warning"), (-1, "problem")])
def test_certificates_in_any_table(patient, tmp_path, days_left, status):
    made = datetime.fromtimestamp(NOW, UTC) + timedelta(days=days_left) - SERVER_LASTS
    (path := tmp_path / "server.pem").write_bytes(CertificateAuthority.new(made).certify(["head"], made))
    for keys in ({"security": {"credentials": tmp_path}}, {"sql": {"certificate": path, "key": path}}):
        [line] = patient.check("certificates", **keys)
        assert line.startswith(f"{status}: {path}")


def test_an_authority_that_cannot_be_read(patient):
    destinations = [{"kind": "slack", "url_file": "url", "ca_file": path} for path in (__file__, "gone.pem")]
    destinations[1]["kind"] = "webhook"
    assert patient.check("certificates", alerts={"destinations": destinations}) == [
        f"problem: {__file__} holds no certificate in PEM.",
        "problem: gone.pem: No such file or directory.",
    ]


def test_files_that_were_set_aside(patient):
    assert patient.check("files")[0].startswith("ok")
    (folder := patient.store.folder / "damaged").mkdir()
    (folder / "7.log").touch()
    assert patient.check("files") == [f"warning: 1 file set aside in {folder}."]
    (parcel := patient.store.folder / "inbox/1.unreadable").mkdir(parents=True)
    assert patient.check("files")[1:] == [f"warning: The records in {parcel} could not be read."]


def test_a_check_that_meets_a_damaged_file_says_so(patient):
    patient.add("agent", "n1", version=__version__)
    (patient.store.folder / next(iter(patient.store.manifest.files)).path).write_bytes(b"not Parquet at all")
    assert patient.check("agents")[0].startswith("problem: The check failed: ")
