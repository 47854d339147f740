import io
import json
import zipfile
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from stallscope_correlator.app.cli import main
from stallscope_correlator.app.incident_file import writing
from stallscope_correlator.app.incident_file.pseudonyms import Pseudonyms
from tests.support import pages


def run(*words, status=0):
    done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    site = pages.hot_gpu_site(folder / "data")
    run("export-incident", site.incident.id, folder / "incident.zip", "--data", folder / "data")
    return site, folder / "incident.zip"


def test_a_replay_of_it_finds_the_same_fault_and_a_second_changes_nothing(exported, tmp_path):
    site, path = exported
    first, second = (json.loads(run("replay", path, "--json", "--data", tmp_path / "data")) for _ in range(2))
    [stall] = first["stalls"]

    assert (stall["cause"], stall["part_kind"], stall["start"]) == ("thermal", "gpu", site.incident.start_time)
    assert stall["lost_gpu_seconds"] == pytest.approx(site.incident.lost_gpu_seconds, rel=0.02)
    assert first == second
    assert "alone" in run("replay", path, "--data", site.snapshot.folder, status=1)


def test_it_holds_none_of_the_sites_names(exported):
    site, path = exported
    with zipfile.ZipFile(path) as archive:
        tables = [pl.read_parquet(archive.read(name)) for name in archive.namelist() if name.endswith(".parquet")]
    text = "".join(rows.select(pl.col(pl.String), pl.col(pl.List(pl.String))).unique().write_json() for rows in tables)
    names = *site.snapshot.manifest.latest, site.incident.part[4:], "ada", "language", "onerror", "nfs01", "datasets"

    assert [name for name in (*names, f'"{pages.JOB}"', "rack01", "leaf01") if name in text] == []
    assert "NVIDIA H200" in text
    assert path.stat().st_mode & 0o007 == 0


def test_a_file_of_the_first_version_replays():
    [stall] = json.loads(run("replay", Path(__file__).parents[2] / "formats/incidents/v1.zip", "--json"))["stalls"]

    assert stall["cause"] == "storage"


def test_names_that_contain_each_other_still_do():
    names = Pseudonyms()
    uid = names.of("0a1b2c3d-1234-abcd")

    assert names.of("pod0a1b2c3d_1234_abcd.slice") == f"pod{uid.replace('-', '_')}.slice"
    assert names.of("Node7.example.org").startswith(names.of("node7") + ".")
    assert "10." not in names.of("10.0.0.5:/data")


@pytest.mark.parametrize(
    ("members", "complaint"),
    [
        (None, "not a whole file"),
        ({"gpu.parquet": b""}, "not a whole file"),
        ({"incident.json": b'{"version": 2}'}, "version 2"),
        ({"incident.json": b'{"version": 1}', "gpu.parquet": b"PAR1"}, "not a whole file"),
        ({"incident.json": b'{"version": 1}', "silences.parquet": b""}, "no table 'silences'"),
        ({"incident.json": b'{"version": 1}'}, "no telemetry"),
    ],
)
def test_a_file_that_is_not_one_is_refused(tmp_path, members, complaint):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, member in (members or {}).items():
            archive.writestr(name, member)
    (path := tmp_path / "x.zip").write_bytes(content.getvalue() if members else b"PK")

    assert complaint in run("replay", path, status=1)


@pytest.mark.parametrize(("most", "jobs"), [(128, 3), (3, 1)])
def test_it_holds_the_other_jobs_that_fit(exported, tmp_path, monkeypatch, most, jobs):
    site, _ = exported
    monkeypatch.setattr(writing, "MOST_NODES", most)
    run("export-incident", site.incident.id, tmp_path / "i.zip", "--data", site.snapshot.folder)
    with zipfile.ZipFile(tmp_path / "i.zip") as archive:
        grants, readings = (pl.read_parquet(archive.read(f"{name}.parquet")) for name in ("grants", "gpu"))

    assert (grants["job"].n_unique(), set(grants["node"])) == (jobs, set(readings["node"]))
