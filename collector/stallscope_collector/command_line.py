"""The click group of both programs: logging, `--version` and error messages. It imports little, so help is quick."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from stallscope_collector import __version__
from stallscope_collector.errors import UserError


class Program(click.Group):
    """Takes `--version` at every level, logs to standard error, and turns a user's mistake into one line."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, context_settings={"help_option_names": ["-h", "--help"]}, **options)
        click.version_option(__version__, prog_name=name)(self)

    def load(self, listed: click.Command) -> click.Command:
        """The command that runs in place of one that the help lists."""
        return listed

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if command := super().get_command(ctx, cmd_name):
            with _lasting_objects():
                command = self.load(command)
            self._offer_version(command)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for argument in args:
            # Python keeps bytes that are not UTF-8 as surrogates, which cannot be stored or sent.
            if (readable := click.format_filename(argument)) != argument:
                raise click.ClickException(f"the argument {readable[:80]!r} is not in UTF-8")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a pager or `head` has seen enough.
        except OSError as error:
            words = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise click.ClickException(words) from error
        except UserError as error:
            raise click.ClickException(str(error)) from error

    def _offer_version(self, command: click.Command) -> None:
        if all(each.name != "version" for each in command.params):
            click.version_option(__version__, prog_name=self.name, hidden=True)(command)
        if isinstance(command, click.Group):
            for each in command.commands.values():
                self._offer_version(each)


@contextmanager
def _lasting_objects() -> Iterator[None]:
    """What imports make lives as long as the process, so the garbage collector need never scan it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
