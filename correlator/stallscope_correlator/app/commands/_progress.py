"""Progress bars on standard error. They are drawn only on a terminal, and are erased at the end."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn


def bars() -> Progress:
    console = Console(stderr=True, soft_wrap=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    return Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)


@contextmanager
def busy(description: str) -> Iterator[None]:
    """For work whose length is not known."""
    with bars() as progress:
        progress.add_task(description, total=None)
        yield
