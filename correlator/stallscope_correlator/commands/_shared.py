"""What commands share."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from stallscope_collector.config import load
from stallscope_collector.probes import Probes
from stallscope_correlator.query import open_views
from stallscope_correlator.replay import EXAMPLE, replay
from stallscope_correlator.settings import CorrelatorSettings
from stallscope_correlator.store.database import Connection

data_option = click.option("--data", metavar="DIR", help="The data directory.  [default: ~/.local/share/stallscope]")
listen_option = click.option("--listen", metavar="HOST:PORT", help="Where agents connect.  [default: 127.0.0.1:9750]")
example_option = click.option("--example", is_flag=True, help="Read the real recording of job 4104 that is built in.")


@contextmanager
def views_of(config: Path | None, data: str | None, example: bool) -> Iterator[Connection]:
    if example and data:
        raise click.UsageError("give --example or --data, not both")
    settings = load(config, "correlator", CorrelatorSettings, data=data)
    with replayed([EXAMPLE], None, settings) if example else open_views(settings.data) as views:
        yield views


@contextmanager
def replayed(files: Sequence[Path], data: Path | None, settings: CorrelatorSettings) -> Iterator[Connection]:
    logging.getLogger(Probes.__module__).setLevel(logging.ERROR)  # The results say what was out of sight.
    with TemporaryDirectory(prefix="stallscope-") as scratch:
        folder = data or Path(scratch)
        replay(files, folder, settings.startup_grace_s)
        with open_views(folder) as views:
            yield views
