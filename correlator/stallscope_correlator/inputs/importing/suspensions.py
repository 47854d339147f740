"""Decides when an imported job was suspended. Accounting says only for how long.

A job is suspended to make room for others. So its suspension is put where jobs that started later ran on its nodes,
and any rest at its end.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from stallscope_correlator.common.records.jobs import Grant
from stallscope_correlator.inputs.importing import ImportedAttempt
from stallscope_correlator.inputs.schedulers.run_periods import Period, during
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot


def is_unplaced(entry: ImportedAttempt) -> bool:
    """Whether it has ended, and all its run time is still at its beginning."""
    end = entry.job.end_time
    return bool(entry.grants) and end is not None and all((each.end_time or end) < end for each in entry.grants)


def placed(snapshot: Snapshot, entries: Sequence[ImportedAttempt]) -> Iterator[ImportedAttempt]:
    """The other jobs of the file must be stored already."""
    first, last = min(each.job.start_time or 0 for each in entries), max(each.job.end_time or 0 for each in entries)
    nodes = list({grant.node for entry in entries for grant in entry.grants} - {None})
    others = pl.col("node").is_in(nodes), pl.col("gpus") > 0, ~pl.col("job").is_in([each.job.job for each in entries])
    stored = records.scan(snapshot, Grant, first, last).filter(*others, pl.col("end_time").is_not_null())
    busy: dict[str | None, list[tuple[int, int]]] = defaultdict(list)
    for node, start, end in stored.select("node", "start_time", "end_time").sort("start_time").collect().iter_rows():
        busy[node].append((start, end))
    for line, job, grants in entries:
        start, end = job.start_time or 0, job.end_time or 0
        later = (busy[each.node] for each in grants)
        spans = sorted(span for on in later for span in on[bisect_left(on, (start,)) : bisect_left(on, (end,))])
        periods = _around(spans, start, end, ran_s=(grants[0].end_time or end) - start)
        placed_grants = during(grants, periods, start)
        for grant in placed_grants:
            insort(busy[grant.node], (grant.start_time or 0, grant.end_time or 0))
        yield ImportedAttempt(line, job, placed_grants)


def _around(spans: Iterable[tuple[int, int]], start: int, end: int, ran_s: int) -> list[Period]:
    periods, time = [], start
    for first, last in spans:
        if first - time >= ran_s:
            break
        if first > time:
            periods.append(Period(time, first))
            ran_s -= first - time
        time = max(time, first, min(last, end - ran_s))
        if time == end - ran_s:
            break
    return [*periods, Period(time, time + ran_s)]
