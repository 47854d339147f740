"""Rolls up results: the ledger by the hour and by the day, and the timeline by the minute."""

from itertools import pairwise

import polars as pl

from stallscope_collector.clock import DAY, HOUR
from stallscope_correlator.store import database
from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.schemas import RESULT_ROLL_UPS, ROLL_UP_DELAY_S
from stallscope_correlator.store.writer import Change, Store

# For each result: how often its roll-up is extended, in seconds, and by which query.
STEPS = {
    "ledger": (HOUR, "roll_up_ledger"),
    "ledger_hours": (DAY, "roll_up_ledger"),
    "timeline": (600, "roll_up_timeline"),
}
ROWS_PER_FILE = 1_000_000
REBUILT_AT_ONCE_S = DAY


def roll_up_results(store: Store) -> None:
    with store.change() as change:
        for table, (period_s, _) in STEPS.items():
            mark, settled_until = change.snapshot().rolled_up_until(table), change.manifest.final_until
            if settled_until >= mark + period_s:
                _add_due(change, table, mark, settled_until)


def rebuild_roll_ups(change: Change, table: str, after: int, until: int) -> None:
    """Rebuild a result's roll-ups, after the rows that settled in the span were replaced."""
    if table not in STEPS:
        return
    period_s, _ = STEPS[table]
    mark = (after - ROLL_UP_DELAY_S) // period_s * period_s + ROLL_UP_DELAY_S
    reach = min(until + period_s + ROLL_UP_DELAY_S, change.snapshot().rolled_up_until(table))
    if reach > mark:
        _rebuild(change, table, mark, reach)
        rebuild_roll_ups(change, RESULT_ROLL_UPS[table], mark, reach)


def restore_roll_ups(change: Change, lost: list[DataFile]) -> None:
    """Add up the ledger again for the files of hours and days that were lost. Imported history has no source."""
    for table in "ledger", "ledger_hours":
        period_s, _ = STEPS[table]
        for file in lost:
            if file.table == RESULT_ROLL_UPS[table] and file.first > 0:
                _rebuild(change, table, file.first - period_s, file.last)


def withdraw(change: Change, table: str, after: int, until: int) -> None:
    """Remove the rows of a result that settled in the span."""
    for file in change.snapshot().files(table, after + 1, until):
        if after < file.first and file.last <= until:
            change.manifest.files.remove(file)
        else:
            others = change.take_rows(file).filter(~pl.col("settled").is_between(after + 1, until))
            change.add_rows(table, others, file.merges, file.stage)


def _rebuild(change: Change, table: str, mark: int, reach: int) -> None:
    withdraw(change, RESULT_ROLL_UPS[table], mark, reach)
    for first, last in pairwise([*range(mark, reach, REBUILT_AT_ONCE_S), reach]):
        _add_due(change, table, first, last)


def _add_due(change: Change, table: str, mark: int, settled_until: int) -> None:
    if not (snapshot := change.snapshot()).has(table):
        return
    period_s, query = STEPS[table]
    variables = {"mark": mark, "settled_until": settled_until, "period_s": period_s, "delay_s": ROLL_UP_DELAY_S}
    with database.connect(snapshot) as connection:
        for name, value in variables.items():
            connection.execute(f"SET VARIABLE {name} = {value}::BIGINT")
        connection.execute(
            f"CREATE TEMP VIEW fine AS {snapshot.select(table, mark - 2 * ROLL_UP_DELAY_S, settled_until)}"
        )
        connection.execute(database.sql_file(__package__, "due_for_roll_up"))
        due = pl.DataFrame(connection.sql(database.sql_file(__package__, query)))
    for rows in due.iter_slices(ROWS_PER_FILE):
        change.append(RESULT_ROLL_UPS[table], rows)
