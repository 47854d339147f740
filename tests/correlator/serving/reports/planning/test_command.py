import csv
import json
import re
from pathlib import Path

import pytest

from stallscope_correlator.common.settings.reports import ReportSettings
from stallscope_correlator.serving.reports.planning import reports
from tests.support.planning import booked, job, node, pick, printed, report, stallscope, write

TEAM = "=1+1 <script>[red]\x1b[2J'$by"
HELD = job("1", 1, 2, submit=0, team=TEAM)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    ledger = [*booked(HELD, 1, 1.5, "working"), *booked(HELD, 1.5, 2, "network", rules_version=2)]
    nodes = [node("n1", 0, 2), node("n1", 2, 3, "down", reason=TEAM)]
    return write(tmp_path_factory.mktemp("command"), *HELD, *nodes, ledger=ledger)


def test_one_page_holds_every_report_and_needs_nothing_else(data, tmp_path):
    printed("all", data, "--by", "team", "-o", path := tmp_path / "gpus.HTML")
    page = path.read_text(encoding="utf-8")
    assert re.findall(r'<section id="(\w+)"', page) == list(reports())
    assert re.findall(r"<script|src=|http|url\(|href=\"(?!#|data:)", page.replace("http-equiv", "")) == []
    assert ("&lt;script&gt;" in page, ">rules v2</text>" in page, page.count("Coverage: ")) == (True, True, 9)


def test_a_name_stays_text_in_a_terminal_and_a_spreadsheet(data):
    assert "=1+1 <script>[red]\\x1b[2J'$by" in printed("waits", data, "--by", "team")
    [row] = csv.DictReader(printed("waits", data, "--by", "team", "--format", "CSV").splitlines())
    assert pick([row], "team", "median_wait_s", "range_start") == [(f"'{TEAM}", "3600.0", "2026-03-02T00:00:00+00:00")]


def test_the_printed_query_gives_the_same_rows(data):
    query = printed("losses", data, "--price", "it's $by=1", "--price", "H100=2", "--format", "sql")
    rows = json.loads(stallscope("sql", "--data", data, "--format", "json", "--", query).stdout)
    assert pick(rows, "cause", "lost_gpu_hours", "lost_cost") == [("network", 4, 8)]


def test_a_flag_adds_to_the_configuration(data, tmp_path):
    (path := tmp_path / "s.toml").write_text('[correlator.reports]\ncurrency = "$"\nprices = { H100 = 3 }')
    assert pick(report("losses", data, "--config", path, "--price", "1"), "lost_cost", "currency") == [(12, "$")]


def test_an_empty_result_is_still_a_list_and_says_where_the_data_is(data):
    result = stallscope("report", "usage", "--data", data, "--from", "2020", "--to", "2021", "--format", "json")
    assert (result.exit_code, json.loads(result.stdout)) == (0, [])
    assert "The data runs from 2026-03-02 00:00 to 2026-03-02 03:00 (UTC)" in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("usage --from 2026-03-02 --to 2026-03-02", "--to must come after --from"),
        ("usage --to soon", "--to: 'soon' is not a time"),
        ("usage --timezone Mars", "unknown time zone"),
        ("usage --by rack", "It can by: team, user"),
        ("usage --by day,week", "one unit of time"),
        ("usage --by minute --from 2020", "more than 10,000 minutes"),
        ("usage --price H100=cheap", "--price: 'cheap' is not a number"),
        ("usage --pue 0.5", "pue"),
        ("all --by colour", "no report can group by 'colour'"),
        ("all --format json", "holds one report"),
        ("usage -o gpus.xlsx", "give --format"),
    ],
)
def test_a_mistake_is_named(data, flags, message):
    result = stallscope("report", *flags.split(), "--data", data)
    assert (result.exit_code > 0, result.stdout) == (True, "")
    assert message in result.stderr


def test_the_manual_has_every_report_grouping_and_key():
    page = (Path(__file__).parents[5] / "docs/reports.md").read_text()
    groupings = {grouping for kind in reports().values() for grouping in kind.groupings}
    assert [
        name for name in (*reports(), *groupings, *ReportSettings.__struct_fields__) if f"`{name}`" not in page
    ] == []
