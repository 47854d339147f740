"""Takes a process's Python stack with py-spy, without pausing it. Only functions, files and lines are recorded."""

import errno
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import msgspec

from stallscope_collector.machine import Machine

KIND = "python_stacks"
DEADLINE_S = 5
MOST_FRAMES = 64
LONGEST_NAME = 256
# In order of precedence: one Slurm task may start a launcher with several ranks.
RANK_VARIABLES = b"RANK", b"OMPI_COMM_WORLD_RANK", b"PMI_RANK", b"SLURM_PROCID"


class StackFrame(msgspec.Struct):
    name: str
    filename: str
    line: int


class Stack(msgspec.Struct):
    rank: int | None
    frames: list[StackFrame]
    """Those of the main thread, innermost first. There are none if the process is not Python."""


class _Thread(msgspec.Struct):
    frames: list[StackFrame]
    thread_name: str | None = None


def stack(machine: Machine, program: str, pid: int) -> Stack:
    """Raises OSError."""

    def live() -> Stack:
        # With short file names, py-spy would look for each file, on a file system that may be the one that hangs.
        command = program, "dump", "--nonblocking", "--json", "--full-filenames", "--pid", str(pid)
        try:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=DEADLINE_S)
        except FileNotFoundError:
            raise OSError(errno.ENOEXEC, f"{program} is not installed") from None
        except subprocess.TimeoutExpired:
            raise OSError(errno.ETIMEDOUT, f"py-spy gave no answer in {DEADLINE_S} s") from None
        return Stack(_rank(pid), _main_thread(done))

    return machine.consult(KIND, str(pid), Stack, live)


def _main_thread(done: subprocess.CompletedProcess[bytes]) -> list[StackFrame]:
    """What py-spy says of a failure is not passed on, as it can quote the process."""
    if re.search(rb"Permission [Dd]enied|not permitted", done.stderr):
        raise OSError(errno.EPERM, "py-spy needs CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH")
    if b"Failed to find python version" in done.stderr:
        return []
    try:
        threads = msgspec.json.decode(done.stdout, type=list[_Thread])
    except ValueError:
        raise OSError(errno.EIO, "py-spy failed: it may be older than the job's Python") from None
    # Python lists the oldest thread last. Threads have no names until `threading` is imported.
    main = [each for each in threads if each.thread_name == "MainThread"] or threads[-1:]
    frames = main[0].frames[:MOST_FRAMES] if main else []
    return [StackFrame(each.name[:LONGEST_NAME], each.filename[-LONGEST_NAME:], each.line) for each in frames]


def _rank(pid: int) -> int | None:
    """Nothing but this number leaves the process's environment."""
    with suppress(OSError):
        environment = b"\0" + Path(f"/proc/{pid}/environ").read_bytes()
        for name in RANK_VARIABLES:
            if match := re.search(rb"\0%b=(\d{1,8})\0" % name, environment):
                return int(match[1])
    return None
