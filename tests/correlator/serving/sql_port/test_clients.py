"""pandas, polars, ADBC and JDBC, which read the catalogue."""

import json
import os
from pathlib import Path

import pytest

from stallscope_correlator.store.query.listing import MAIN_VIEWS
from tests.support.commands import need, output
from tests.support.postgres import columns_of, count

CLIENTS = Path(__file__).with_name("clients")
PYTHON = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "stallscope-ci-clients/bin/python").expanduser()
JDBC = Path("/usr/share/java/postgresql.jar")


def test_pandas_polars_and_adbc_read_the_same_rows(url, connection):
    if not PYTHON.exists():
        pytest.skip(f"needs {CLIENTS / 'requirements.txt'} installed in {PYTHON.parents[1]}")
    found = json.loads(output(PYTHON, CLIENTS / "read_frames.py", url))
    wanted = "SELECT cause, epoch(start_time)::BIGINT, ongoing, gpus, lost_fraction, aggressor FROM stalls ORDER BY 2"
    stalls = [list(row) for row in connection.execute(wanted)]
    assert stalls
    assert list(found["stalls"].values()) == [stalls] * 5
    assert (found["views"], found["columns"]) == (sorted(MAIN_VIEWS), [columns_of(connection, "jobs")] * 2)
    assert (found["hosts"], found["no rows"]) == (count(connection, "host"), [[0, 6]] * 2)


def test_jdbc_lists_the_main_views_first_with_their_columns(url, connection):
    need("java")
    if not JDBC.exists():
        pytest.skip("needs Debian's libpostgresql-jdbc-java")
    address = f"jdbc:postgresql://{url.partition('@')[2]}?user=planner"
    lines = output("java", "-cp", JDBC, CLIENTS / "Browse.java", address).splitlines()
    views, columns = ([line.split()[1] for line in lines if line.startswith(kind)] for kind in ("view", "column"))
    assert views[:12] == [f"main.{view}" for view in sorted(MAIN_VIEWS)]
    assert {"more.grants", "telemetry.gpu_hours"} < set(views[12:])
    assert columns == columns_of(connection, "stalls")
    assert {"schema telemetry", "column start_time TIMESTAMP", "column gpus BIGINT", "column job VARCHAR"} < set(lines)
    assert lines[-3:] == ["keys false false false", "types true", f"seconds {count(connection, 'timeline')}"]
