"""Writes what the sources read from this machine as a recording."""

import asyncio
from pathlib import Path

import msgspec

from stallscope_collector import disk
from stallscope_collector.clock import SharedClock
from stallscope_collector.errors import UserError
from stallscope_collector.machine import Machine
from stallscope_collector.machine.recorder import RecordingMachine
from stallscope_collector.machine.recording import VERSION, Calls, Header, Tick, open_recording
from stallscope_collector.sampler import STAGE_WAIT_S, Call, Sampler, ticks
from stallscope_collector.settings import AgentSettings
from stallscope_collector.source_runner import SourceRunner, SourceRunners
from stallscope_collector.sources.gpu import nvidia_identity


async def record(
    path: Path,
    settings: AgentSettings,
    machine: Machine,
    clock: SharedClock,
    seconds: int | None,
    stage_wait_s: float = STAGE_WAIT_S,
) -> None:
    """Record for so many ticks, or until cancelled."""
    sampler = _RecordingSampler(SourceRunners(options=settings.sources), machine, stage_wait_s)
    try:
        await asyncio.to_thread(_create_privately, path)
        await _write(path, settings, sampler, clock, seconds)
    finally:
        await sampler.close()


def _create_privately(path: Path) -> None:
    if not path.exists():
        path.touch(disk.FILE_MODE)
    elif path.stat().st_size:
        raise UserError(f"{path} exists already; choose another name or remove it")
    elif path.is_file():  # Not a pipe or a device.
        disk.make_private(path)


async def _write(
    path: Path, settings: AgentSettings, sampler: "_RecordingSampler", clock: SharedClock, seconds: int | None
) -> None:
    with open_recording(path, "wb") as file:
        recorded = 0
        async for second in ticks(clock):
            tick = await sampler.record(second)
            if not recorded:
                file.write(msgspec.json.encode(_header(settings, tick)) + b"\n")
            file.write(msgspec.json.encode(tick) + b"\n")
            file.flush()  # So that a recorder that is killed leaves every whole tick readable.
            recorded += 1
            if recorded == seconds:
                return


class _RecordingSampler(Sampler):
    """All that a slow call reads goes into the tick in which it ends, so that a replay finds it together."""

    def __init__(self, runners: SourceRunners, machine: Machine, stage_wait_s: float) -> None:
        self._live = machine
        self._recorder = RecordingMachine(machine)
        self._ended: dict[str, int] = {}
        super().__init__(runners, self._recorder, stage_wait_s)

    async def record(self, tick: int) -> Tick:
        self._ended = {}
        await self.sample(tick)
        calls = Calls(self._ended, {runner.source.name: call.tick for runner, call in self.running.items()})
        return Tick(time_ns=tick * 10**9, calls=calls, **msgspec.structs.asdict(self._recorder.take()))

    def machine_for(self, runner: SourceRunner) -> Machine:
        return RecordingMachine(self._live) if runner.is_slow else self._recorder

    def ended(self, runner: SourceRunner, call: Call) -> None:
        if runner.is_slow and isinstance(call.machine, RecordingMachine):
            self._recorder.note(call.machine.take())
            self._ended[runner.source.name] = call.tick


def _header(settings: AgentSettings, first: Tick) -> Header:
    identities = [{call: gpu[call] for call in nvidia_identity.CALLS if call in gpu} for gpu in first.gpus]
    return Header(version=VERSION, host=settings.node, driver=first.driver, gpus=identities, sources=settings.sources)
