"""Asks each kind's query what it sees. Only what is wrong, or was, comes back into Python."""

from collections.abc import Collection
from typing import Any

import polars as pl

from stallscope_correlator.analysis.risks.episodes import Episodes, RiskSample, Subject, minute
from stallscope_correlator.analysis.risks.kind import RiskKind, kinds
from stallscope_correlator.analysis.risks.queries import RiskQueries, sql


def judge(kind: RiskKind, span: RiskQueries, since: int, episodes: Episodes) -> None:
    """Take the looks after `since`. The span may begin earlier, for the sake of a trend."""
    if not span.has_rows_for(kind.sql):
        return
    judged = f"WITH judged AS (FROM ({kind.sql}) WHERE t > {since} AND part IS NOT NULL) "
    suspected = not kind.suspect or any(span.has_any(*each) for each in kind.suspect.items())
    looks = [_look(kind, row) for row in span.rows(judged + sql("findings"))] if suspected else []
    awaited = {subject for subject in episodes.awaited(span.until) if subject.kind == kind.name}
    if minute(since + 1) < minute(span.until):
        awaited |= {look.subject for look in looks}
    else:
        awaited -= {look.subject for look in looks}
    if awaited:
        looks += [_look(kind, row) for row in span.rows(judged + sql("health"), awaited=_frame(awaited))]
    episodes.take(kind, looks)


def end_those_of_departed_gpus(span: RiskQueries, episodes: Episodes) -> None:
    """A GPU that was replaced, or taken out on purpose, will never be seen healthy."""
    unseen = {subject: each for subject, each in episodes.awaited(span.until).items() if each.risk.part_kind == "gpu"}
    if unseen:
        named = {kind.name: kind for kind in kinds()}
        for *subject, time in span.rows(sql("departures"), awaited=_frame(unseen)):
            episode = unseen[Subject(*subject)]
            episodes.end(named[episode.risk.kind], episode, max(time, episode.last_seen + 1))


def _look(kind: RiskKind, row: tuple[Any, ...]) -> RiskSample:
    return RiskSample(Subject(kind.name, *row[:3]), *row[3:])


def _frame(subjects: Collection[Subject]) -> pl.DataFrame:
    return pl.DataFrame(list(subjects), dict.fromkeys(Subject._fields, pl.String), orient="row")
