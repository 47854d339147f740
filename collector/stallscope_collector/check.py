"""`stallscope-agent check`: samples every source briefly and says what each read, or why not."""

import shutil
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from stallscope_collector.clock import SharedClock
from stallscope_collector.machine import Machine
from stallscope_collector.sampler import Call, Sampler, ticks
from stallscope_collector.source_runner import SourceRunner, SourceRunners

FEWEST_TICKS = 2  # Devices are found in the first, and counters need two readings.
STATUS_ORDER = ("failing", "limited", "ok", "absent")


class Line(NamedTuple):
    source: str
    status: str
    result: str


async def check(runners: SourceRunners, machine: Machine, clock: SharedClock) -> list[Line]:
    """Return once every source has answered or timed out. Failures come first."""
    sampler, count = _CountingSampler(runners, machine), 0
    try:
        async for tick in ticks(clock):
            await sampler.sample(tick)
            if (count := count + 1) >= FEWEST_TICKS and all(runner.health for runner in runners):
                break
    finally:
        await sampler.close()
    lines = [
        Line(runner.source.name, health.status, "; ".join(filter(None, (sampler.summary(runner), health.detail))))
        for runner in runners
        if (health := runner.health)
    ]
    return sorted(lines, key=lambda line: (STATUS_ORDER.index(line.status), line.source))


def table(lines: list[Line]) -> Iterator[str]:
    name_width = max(len(line.source) for line in lines) if lines else 0
    for source, status, result in (Line("SOURCE", "STATUS", "WHAT IT READ, OR WHY NOT"), *lines):
        lead = f"{source:{name_width}}  {status:7}  "
        printable = "".join(character if character.isprintable() else " " for character in result or "nothing just now")
        width = max(shutil.get_terminal_size((120, 0)).columns, len(lead) + 40)
        yield textwrap.fill(printable, width, initial_indent=lead, subsequent_indent=" " * len(lead))


class _CountingSampler(Sampler):
    def __init__(self, runners: SourceRunners, machine: Machine) -> None:
        super().__init__(runners, machine)
        self._rows: dict[SourceRunner, Counter[str]] = defaultdict(Counter)

    def ended(self, runner: SourceRunner, call: Call) -> None:
        self._rows[runner] |= Counter(row.table for row in call.outcome.result().rows)

    def summary(self, runner: SourceRunner) -> str:
        return ", ".join(f"{count} {name} row{'s' * (count != 1)}" for name, count in self._rows[runner].items())
