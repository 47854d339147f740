"""Runs the query of each kind of risk. Only rows about a part that is or was faulty come back into Python."""

from collections.abc import Collection
from typing import Any

import polars as pl

from stallscope_correlator.analysis.risks.episodes import Episodes, RiskSample, Subject, minute
from stallscope_correlator.analysis.risks.kind import RiskKind, kinds
from stallscope_correlator.analysis.risks.queries import RiskQueries, sql


def judge(kind: RiskKind, span: RiskQueries, since: int, episodes: Episodes) -> None:
    """Take the samples after `since`. The span may begin earlier, for the sake of a trend."""
    if not span.has_rows_for(kind.sql):
        return
    judged = f"WITH judged AS (FROM ({kind.sql}) WHERE t > {since} AND part IS NOT NULL) "
    suspected = not kind.suspect or any(span.has_any(*each) for each in kind.suspect.items())
    samples = [_sample(kind, row) for row in span.rows(judged + sql("findings"), kind.tables)] if suspected else []
    awaited = {subject for subject in episodes.awaited(span.until) if subject.kind == kind.name}
    if minute(since + 1) < minute(span.until):
        awaited |= {sample.subject for sample in samples}
    else:
        awaited -= {sample.subject for sample in samples}
    if awaited:
        samples += [
            _sample(kind, row) for row in span.rows(judged + sql("health"), kind.tables, awaited=_frame(awaited))
        ]
    episodes.take(kind, samples)


def end_risks_of_what_is_gone(span: RiskQueries, episodes: Episodes) -> None:
    """A GPU that was replaced or taken out on purpose will never be seen healthy, nor will a job that has ended."""
    named, awaited = {kind.name: kind for kind in kinds()}, episodes.awaited(span.until)
    for part_kind, query in {"gpu": "departures", "job": "ended_jobs"}.items():
        unseen = {subject: each for subject, each in awaited.items() if each.risk.part_kind == part_kind}
        for *subject, time in span.rows(sql(query), awaited=_frame(unseen)) if unseen else ():
            episode = unseen[Subject(*subject)]
            episodes.end(named[episode.risk.kind], episode, max(time, episode.last_seen + 1))


def _sample(kind: RiskKind, row: tuple[Any, ...]) -> RiskSample:
    return RiskSample(Subject(kind.name, *row[:3]), *row[3:])


def _frame(subjects: Collection[Subject]) -> pl.DataFrame:
    return pl.DataFrame(list(subjects), dict.fromkeys(Subject._fields, pl.String), orient="row")
