"""Where in its Python code each rank of a waiting job is. It is off unless the operator turns it on."""

import re

from stallscope_collector.machine import Machine, py_spy
from stallscope_collector.machine.py_spy import Stack, StackFrame
from stallscope_collector.sources import Readings, SharedState, Source, SourceOptions, Stage, Unreadable
from stallscope_collector.sources.job.query_schedule import QuerySchedule
from stallscope_collector.tables.waits import RankStack

MOST_PROCESSES = 16  # Of one job on one node.
FRAMES_SHOWN = 12
PACKAGE_FILE = re.compile(r".*/(?:site|dist)-packages/(.+)")
STANDARD_FILE = re.compile(r".*/lib(?:64)?/python3\.\d+t?/(.+)|<frozen ([\w.]+)>")
DECORATOR = re.compile(r"_*(wrap|decorate_|inner|<).*|__call__|_call_impl")


class StackOptions(SourceOptions, frozen=True, kw_only=True):
    enabled: bool = False
    py_spy: str = "py-spy"
    """The program's name or path."""


class PythonStacks(Source):
    name = "stacks"
    stage = Stage.WORKLOADS
    Options = StackOptions
    period_s = 5
    patience_s = 120

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._schedule = QuerySchedule(findings)
        self._failures: set[Unreadable] = set()

    def sample(self, machine: Machine, tick: int) -> Readings:
        if jobs := list(self._schedule.due(self.findings.waiting_jobs.get(tick, []), tick)):
            self._failures = set()
        for job in jobs:
            for pid in sorted(job.workload.gpu_pids)[:MOST_PROCESSES]:
                try:
                    stack = py_spy.stack(machine, self.findings.options[self.name].py_spy, pid)
                except FileNotFoundError:
                    continue  # A recording that does not have it.
                except OSError as error:
                    self._failures.add(Unreadable(f"a job's Python stacks ({error.strerror})"))
                else:
                    yield from [_row(job.workload.name, pid, stack)] if stack.frames else []
        yield from self._failures


def _row(workload: str, pid: int, stack: Stack) -> RankStack:
    frames = stack.frames
    depth = next((depth for depth, frame in enumerate(frames) if not _library(frame)), len(frames) - 1)
    caller, called = frames[depth], frames[:depth][::-1]
    call = next((frame for frame in called if not DECORATOR.fullmatch(frame.name.rpartition(".")[2])), None)
    return RankStack(
        workload=workload,
        pid=pid,
        rank=stack.rank,
        call=f"{_library(call)}.{call.name}" if call else None,
        function=caller.name,
        file=_short_name(caller),
        line=caller.line,
        stack="\n".join(f"{each.name} ({_short_name(each)}:{each.line})" for each in frames[:FRAMES_SHOWN]),
    )


def _library(frame: StackFrame) -> str | None:
    """`torch`, `torch.distributed` or a module of Python's library, if the frame is in one."""
    if package := PACKAGE_FILE.fullmatch(frame.filename):
        in_torch = re.match(r"torch(/distributed)?(?=/)", package[1])
        return in_torch[0].replace("/", ".") if in_torch else None
    standard = STANDARD_FILE.fullmatch(frame.filename)
    return re.split(r"[/.]", standard[1] or standard[2])[0] if standard else None


def _short_name(frame: StackFrame) -> str:
    """A library's files are named the same on every node, wherever it is installed."""
    match = PACKAGE_FILE.fullmatch(frame.filename) or STANDARD_FILE.fullmatch(frame.filename)
    return match[1] if match and match[1] else frame.filename


SOURCE = PythonStacks
