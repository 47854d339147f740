"""Options and helpers that several commands share: `--data`, `--format`, `--example`, and opening the views."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import msgspec

from stallscope_collector.config import convert, load
from stallscope_correlator.app.commands._progress import busy
from stallscope_correlator.app.replay import EXAMPLE, replay
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.bucket import BucketSettings
from stallscope_correlator.store import manifest
from stallscope_correlator.store.bucket import bucket_at, reader
from stallscope_correlator.store.database import Connection
from stallscope_correlator.store.query import open_views

listen_option = click.option("--listen", metavar="HOST:PORT", help="Where agents connect.  [default: 127.0.0.1:9750]")
prometheus_option = click.option("--prometheus", metavar="URL", help="Follow this server, for nodes without an agent.")
example_option = click.option("--example", is_flag=True, help="Read the real recording of job 4104 that is built in.")
own_data_option = click.option(
    "--data", metavar="DIR", help="The data directory.  [default: ~/.local/share/stallscope]"
)
format_option = click.option(
    "--format", "style", type=click.Choice(["table", "json"], case_sensitive=False), default="table", show_default=True
)


def data_option(command: Callable[..., None]) -> Callable[..., None]:
    """`--data`. For a place in a bucket, the command is given a folder that holds only the manifest."""

    @wraps(command)
    def with_folder(**flags: Any) -> None:
        if not (url := flags["data"] or "").lower().startswith("s3:"):
            return command(**flags)
        settings = load(flags.get("config"), "correlator", CorrelatorSettings).bucket
        place = convert({"url": url}, BucketSettings, "--data")
        published = reader.read(bucket_at(str(place.url), settings))
        with TemporaryDirectory(prefix="stallscope-") as folder:
            Path(folder, manifest.NAME).write_bytes(manifest.encode(published))
            return command(**flags | {"data": folder})

    described = "The data directory, or s3://BUCKET/PREFIX to read one.  [default: ~/.local/share/stallscope]"
    return click.option("--data", metavar="DIR", help=described)(with_folder)


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))


@contextmanager
def views_of(config: Path | None, data: str | None, example: bool) -> Iterator[Connection]:
    if example and data:
        raise click.UsageError("give --example or --data, not both")
    settings = load(config, "correlator", CorrelatorSettings, data=data)
    with replayed([EXAMPLE], None, settings) if example else open_views(settings.data) as views:
        yield views


@contextmanager
def replayed(files: Sequence[Path], data: Path | None, settings: CorrelatorSettings) -> Iterator[Connection]:
    with TemporaryDirectory(prefix="stallscope-") as scratch:
        folder = data or Path(scratch)
        with busy("Replaying"):
            replay(files, folder, settings.startup_grace_s)
        with open_views(folder) as views:
            yield views
