"""Lets a command load what the pages load, and store what their forms store."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from stallscope_collector.config import load
from stallscope_correlator.common.records.responses import IncidentNote, Silence
from stallscope_correlator.common.security.audit import record_change
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.incidents import responses
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.store import inbox, records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.query import open_views


@contextmanager
def page_context(config: Path | None, data: str | Path | None) -> Iterator[PageContext]:
    settings = load(config, "correlator", CorrelatorSettings, data=data and str(data))
    with open_views(settings.data) as views:
        yield PageContext(views, Snapshot.of(settings.data), settings, int(time.time()))


def store(context: PageContext, made: Sequence[IncidentNote] | Sequence[Silence]) -> None:
    with inbox.recording(context.settings.data) as put:
        put(type(made[0]), records.as_frame(type(made[0]), made))
    for each in made[-1:] if isinstance(made[0], Silence) else made:
        record_change(context.settings.data, responses.described(each, context.now))
