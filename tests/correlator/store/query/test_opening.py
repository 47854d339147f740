"""Listing the views, and opening a data directory from a notebook or another DuckDB."""

import duckdb
import polars as pl
import pytest

import stallscope_correlator
from stallscope_collector.errors import UserError
from stallscope_correlator.store.query.listing import MAIN_VIEWS
from tests.support.planning import job, pick, query, stallscope, write


def test_a_listing_has_the_main_views_and_leads_to_the_rest(tmp_path):
    write(tmp_path, *job("1", 0, 1))
    assert [row["name"] for row in query(tmp_path, "show tables;")] == sorted(MAIN_VIEWS)
    everything = pick(query(tmp_path, "SHOW ALL TABLES"), "schema", "name", "kind")
    assert {("more", "grants", "view"), ("telemetry", "nic", "view"), ("main", "usage", "macro")} < set(everything)
    assert query(tmp_path, "SELECT count(*) AS n FROM more.grants JOIN grants USING (job)") == [{"n": 1}]


def test_a_notebook_sees_each_job_once_also_after_its_file_is_replaced(tmp_path):
    write(tmp_path, *job("1", 0, None, state="running"))
    with stallscope_correlator.connect(str(tmp_path)) as connection:
        assert connection.sql("SELECT state FROM jobs").fetchall() == [("running",)]
        write(tmp_path, *job("1", 0, 1))
        assert pl.DataFrame(connection.sql("FROM jobs"))["state"].to_list() == ["completed"]
    with pytest.raises(UserError, match="elsewhere"):
        stallscope_correlator.connect(tmp_path / "elsewhere")


def test_the_printed_views_work_in_a_plain_duckdb(tmp_path):
    script = stallscope("sql", "--data", write(tmp_path, *job("1", 0, 1)), "--print-views").stdout
    hours = duckdb.connect().execute(script).sql("SELECT sum(gpu_hours) FROM job_usage('2026-01-01', '2027-01-01')")
    assert hours.fetchall() == [(8,)]
