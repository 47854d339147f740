"""Questions in the shapes that Grafana's query editor gives them."""

from stallscope_correlator.store.query import open_views


def test_the_editor_learns_the_version_and_that_timescaledb_is_absent(connection):
    assert connection.execute("SELECT current_setting('server_version_num')::int/100 as version").fetchall() == [
        (1500,)
    ]
    assert connection.execute("SELECT extversion FROM pg_extension WHERE extname = 'timescaledb'").fetchall() == []


def test_the_editor_lists_every_view_and_its_columns(connection, data):
    tables = (
        'SELECT\n CASE WHEN true THEN quote_ident(table_name) END AS "table"\n FROM information_schema.tables WHERE 1'
    )
    columns = """SELECT quote_ident(column_name) AS "column", data_type AS "type"
        FROM information_schema.columns WHERE array_length(parse_ident({}), 1) = 2"""
    with open_views(data) as views:
        listed = connection.execute(tables).fetchall()
        assert listed[:12] == views.sql("SHOW TABLES").select("name").fetchall()
        assert ("telemetry.nic",) in listed
        assert connection.execute(columns.format("'telemetry.nic'")).fetchall()
        found = connection.execute(columns.format("'ledger'")).fetchall()
        assert [name for name, _ in found] == views.sql("FROM ledger").columns
    assert ("time", "timestamp with time zone") in found
    assert connection.execute(columns.format("'x'' OR ''1'' = ''1'")).fetchall() == []
