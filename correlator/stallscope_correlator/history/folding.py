"""The ledger by the hour and by the day, and the timeline by the minute."""

from importlib.resources import files

import polars as pl

from stallscope_correlator.store import database
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.schemas import FOLD_DELAY_S, FOLDS
from stallscope_correlator.store.writer import Store

# For each result: how often its coarser form is added to, in seconds, and by which query.
STEPS = {"ledger": (3600, "fold_ledger"), "ledger_hours": (86_400, "fold_ledger"), "timeline": (600, "fold_timeline")}
ROWS_PER_FILE = 1_000_000


def fold(store: Store) -> None:
    with store.change() as change:
        for table, (period_s, query) in STEPS.items():
            due = _due(Snapshot(change.folder, change.manifest), table, period_s, query)
            for rows in due.iter_slices(ROWS_PER_FILE):
                change.append(FOLDS[table], rows)


def _due(snapshot: Snapshot, table: str, period_s: int, query: str) -> pl.DataFrame:
    mark, settled_until = snapshot.folded_until(table), max(snapshot.manifest.states, default=0)
    if settled_until < mark + period_s or not snapshot.parts(table):
        return pl.DataFrame()
    variables = {"mark": mark, "settled_until": settled_until, "period_s": period_s, "delay_s": FOLD_DELAY_S}
    with database.connect() as connection:
        for name, value in variables.items():
            connection.execute(f"SET VARIABLE {name} = {value}::BIGINT")
        connection.execute(f"CREATE TEMP VIEW fine AS {snapshot.select(table, mark - 2 * FOLD_DELAY_S)}")
        connection.execute(_sql("fold"))
        return pl.DataFrame(connection.sql(_sql(query)))


def _sql(name: str) -> str:
    return files(__package__).joinpath(f"{name}.sql").read_text(encoding="utf-8")
