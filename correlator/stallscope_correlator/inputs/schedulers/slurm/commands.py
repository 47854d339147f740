"""A Slurm client that runs squeue, scontrol and sacct."""

import asyncio
import os
import re
import secrets
import signal
from contextlib import suppress
from subprocess import DEVNULL, PIPE

from stallscope_correlator.common.settings.slurm import SlurmSettings
from stallscope_correlator.inputs.schedulers import SchedulerError
from stallscope_correlator.inputs.schedulers.slurm import accounting, controller, scontrol, values
from stallscope_correlator.inputs.schedulers.slurm.attempts import SlurmAttempt
from stallscope_correlator.inputs.schedulers.slurm.client import Entries, entries, parsed, readable

COLUMNS = (
    *("jobid", "jobidraw", "state", "submit", "start", "end", "exitcode", "user", "account", "partition"),
    *("qos", "nnodes", "nodelist", "alloctres", "reqtres", "elapsedraw", "suspended", "jobname"),
)
NEWER_COLUMNS = ("originalsluid",)
_PERSONAL_DEFAULTS = ("SQUEUE_", "SACCT_", "SCONTROL_", "SLURM_JSON", "SLURM_BITSTR_LEN")
_BUILT_WITHOUT_JSON = re.compile("json|serializer|openapi|data_parser", re.IGNORECASE)


class Commands:
    def __init__(self, settings: SlurmSettings) -> None:
        self._settings = settings
        self._uses_json = settings.json
        self._columns: tuple[str, ...] = ()
        self._environment = {name: each for name, each in os.environ.items() if not name.startswith(_PERSONAL_DEFAULTS)}
        self._environment["SLURM_TIME_FORMAT"] = "%s"
        if settings.slurm_conf:
            self._environment["SLURM_CONF"] = str(settings.slurm_conf)

    async def jobs(self) -> Entries:
        """JSON where Slurm has it, because scontrol prints the names of jobs as they are, line breaks and all."""
        if self._uses_json:
            try:
                reply = await self._run("squeue", "--all", "--states=all", "--json")
                return await parsed("squeue's jobs", lambda: entries(reply, "jobs", controller.FIELDS))
            except _TimeoutError as error:
                self._uses_json = False
                raise SchedulerError(f"{error}, so jobs are read through scontrol from now on") from None
            except _CommandError as refusal:
                if not _BUILT_WITHOUT_JSON.search(str(refusal)):
                    raise
        text = await self._run("scontrol", "--all", "--details", "show", "job")
        self._uses_json = False
        return await parsed("scontrol's jobs", lambda: scontrol.jobs(text))

    async def nodes(self) -> Entries:
        text = await self._run("scontrol", "--all", "show", "node")
        return await parsed("scontrol's nodes", lambda: scontrol.nodes(text))

    async def reservations(self) -> Entries:
        text = await self._run("scontrol", "show", "reservation")
        return await parsed("scontrol's reservations", lambda: scontrol.reservations(text))

    async def accounted(self, since: int, until: int) -> list[SlurmAttempt]:
        if not self._columns:
            offered = (await self._run("sacct", "--helpformat")).lower().split()
            self._columns = COLUMNS + tuple(each for each in NEWER_COLUMNS if each in offered)
        delimiter = f"|{secrets.token_hex(4)}|"  # No job's name holds it.
        text = await self._run(
            *("sacct", "--allusers", "--allocations", "--duplicates", "--noheader", "--noconvert", "--parsable"),
            f"--delimiter={delimiter}",
            f"--format={','.join(self._columns)}",
            f"--starttime=uts{since}",
            f"--endtime=uts{until}",
        )
        return await parsed("sacct's jobs", lambda: _accounted(text, delimiter, self._columns))

    async def _run(self, program: str, *arguments: str) -> str:
        path = self._settings.commands / program if self._settings.commands else program
        try:
            process = await asyncio.create_subprocess_exec(
                path, *arguments, env=self._environment, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, start_new_session=True
            )
        except OSError as error:
            raise SchedulerError(f"cannot run {path}: {error.strerror}. Set `commands` to its folder") from None
        try:
            output, errors = await asyncio.wait_for(process.communicate(), self._settings.timeout_s)
        except BaseException as error:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # It may be a wrapper with children.
            await process.wait()
            if isinstance(error, TimeoutError):
                raise _TimeoutError(f"{program} took over {self._settings.timeout_s:g} s (`timeout_s`)") from None
            raise
        if process.returncode:
            message = " ".join((errors or output).decode(errors="replace").split())[-300:]
            raise _CommandError(f"{program} failed: {message or f'exit status {process.returncode}'}")
        return output.decode(errors="replace")


class _CommandError(SchedulerError):
    """The command ran, and failed."""


class _TimeoutError(SchedulerError):
    """The command was killed. For a large queue, squeue's JSON can take fifty times as long as text."""


def _accounted(text: str, delimiter: str, columns: tuple[str, ...]) -> list[SlurmAttempt]:
    """Every cell ends in the delimiter, so a line break in a name splits no row."""
    *cells, rest = text.split(delimiter)
    if len(cells) % len(columns) or rest.strip():
        raise ValueError(f"it ends in {rest[-80:]!r}, and not with a whole row")
    rows = (dict(zip(columns, cells[at : at + len(columns)], strict=True)) for at in range(0, len(cells), len(columns)))
    return readable(rows, lambda row: accounting.row_attempt(row | {"jobid": row["jobid"].strip()}, values.epoch))
