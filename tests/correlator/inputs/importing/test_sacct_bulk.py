"""Rows that are converted in bulk must give just what the usual reader gives."""

import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from stallscope_correlator.common.parsing.table import Sheet
from stallscope_correlator.common.records.jobs import Grant
from stallscope_correlator.inputs.importing import Options
from stallscope_correlator.inputs.importing.importer import Importer
from stallscope_correlator.inputs.importing.sacct import SacctRows
from tests.support.imports import Site

BERLIN = ZoneInfo("Europe/Berlin")
CLOCKS_GO_BACK = 1_761_440_400
ROWS = 600
CELLS = {
    "Cluster": ["a", "a", "b", ""],
    "State": ["COMPLETED"] * 20 + ["CANCELLED by 7", "RUNNING", "PENDING"],
    "ExitCode": ["0:0"] * 20 + ["1:0"],
    "NodeList": ["g[1-2]"] * 30 + ["g3", "None assigned", "g[1-", "g[1+"],
    "AllocTRES": ["cpu=1,gres/gpu=4", "cpu=2,gres/gpu=4"] * 15
    + ["", "cpu=1", "gres/shard=2", "gres/gpu:a=1", "cpu=1+"],
    "ReqTRES": ["gres/gpu=2"],
    "User": ["ann", " bo ", ""],
    "Account": ["x", "y"],
    "SLUID": ["s0123456789ABC", "", "None"],
    "JobName": ["run", "sweep"] * 10 + ["interactive", "", "a|b", "two\nlines", "caf\N{REPLACEMENT CHARACTER}"],
    "Partition": ["gpu"],
}


def row(chance, number, written):
    submit = CLOCKS_GO_BACK + chance.randrange(-100_000, 100_000)
    start, ran_s = submit + chance.randrange(-5, 600), chance.randrange(100_000)
    times = {"Submit": written(submit), "Start": written(start), "End": written(start + ran_s)}
    times |= chance.choice([{}] * 20 + [{"End": "Unknown"}, {"Start": "None"}, {"Submit": "soon"}])
    ran_s = 0 if times["Start"] == "None" else chance.choice([ran_s] * 20 + [ran_s // 2])
    days, clock = ran_s // 86_400, f"{ran_s // 3600 % 24:02}:{ran_s // 60 % 60:02}:{ran_s % 60:02}"
    job = chance.choice([str(number)] * 10 + [f"9000_{number}", f"{number}.batch", str(number - 1)])
    ids = {"JobID": job, "JobIDRaw": str(number) if "_" in job else job}
    lengths = {"ElapsedRaw": str(ran_s), "Elapsed": f"{days}-{clock}" if days else clock}
    return ids | times | lengths | {name: chance.choice(cells) for name, cells in CELLS.items()}


def local(time):
    return datetime.fromtimestamp(time, BERLIN).strftime("%FT%T")


@pytest.mark.parametrize(
    ("written", "without", "cluster"),
    [(local, [], None), (str, ["ElapsedRaw", "JobIDRaw", "Cluster"], None), (local, ["Submit", "ReqTRES"], "c")],
)
def test_bulk_and_single_rows_give_the_same_records_and_summary(tmp_path, monkeypatch, written, without, cluster):
    chance = random.Random(len(without))
    rows = [row(chance, number, written) for number in range(1, ROWS)]
    headings = [name for name in rows[0] if name not in without]
    export = "\n".join(["|".join(headings), *("|".join(map(each.get, headings)) for each in rows)])

    def load(name):
        site, refusals = Site(tmp_path / name), []
        with site.file(export).open("rb") as stream:
            result = Importer(site.data, Options(BERLIN, cluster=cluster), refusals.append).load(stream, "sacct")
        result.gpu_seconds = round(result.gpu_seconds)
        return site.stored(), site.stored(Grant), result, refusals

    singly, entry = [], SacctRows.entry
    monkeypatch.setattr(SacctRows, "entry", lambda *given: singly.append(1) or entry(*given))
    in_bulk = load("bulk")
    assert len(singly) < ROWS * 0.7
    monkeypatch.setattr(Sheet, "divert", lambda *_: None)
    assert in_bulk == load("single")
