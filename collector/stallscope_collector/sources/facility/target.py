"""The base classes of polled targets and their pollers. A module that sets `PROTOCOL` is found automatically."""

import asyncio
import errno
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, TypeVar

import msgspec

from stallscope_collector import config
from stallscope_collector.errors import UserError
from stallscope_collector.machine import Machine
from stallscope_collector.schema import Name
from stallscope_collector.sources import AsyncReadings, Poller, SharedState, SourceError

FIRST_PAUSE_S = 60
LONGEST_PAUSE_S = 960


class Target(msgspec.Struct, frozen=True, kw_only=True):
    """One `[[target]]` of the inventory. A protocol's subclass adds its keys, and may check them in `__post_init__`."""

    name: Name
    protocol: str
    address: Name
    host: Name | None = None
    period_s: Annotated[int, msgspec.Meta(ge=2, le=86_400)] = 10
    timeout_s: Annotated[int, msgspec.Meta(ge=1, le=600)] = 60
    """For one request. Real BMCs have taken 55 s."""
    credentials: Path | None = None
    """Like every path here, it is relative to the inventory."""


class Login(msgspec.Struct):
    username: str
    password: str


class LoginRefusedError(SourceError):
    """The target refused the login. Asking again soon could lock the account, or keep operators out."""


Settings = TypeVar("Settings", bound=Target)
Secrets = TypeVar("Secrets", bound=msgspec.Struct)


class TargetPoller(Poller, Generic[Settings]):
    protocol: ClassVar[str]
    Keys: ClassVar[type[Any]]
    """The protocol's subclass of `Target`."""

    def __init__(self, findings: SharedState, target: Settings) -> None:
        super().__init__(findings)
        self.target = target
        self.name = f"{self.protocol}/{target.name}"
        self.period_s = target.period_s
        self.patience_s = 3 * target.timeout_s + target.period_s
        self._refusal = ""
        self._refused_at = self._pause_s = self._first_wait_s = 0

    def start_after(self, seconds: int) -> None:
        self._first_wait_s = seconds
        self.patience_s += seconds

    @abstractmethod
    def read(self, machine: Machine, tick: int) -> AsyncReadings:
        """Ask the target, one request at a time."""

    async def poll(self, machine: Machine, tick: int) -> AsyncReadings:
        if wait_s := self._first_wait_s:
            self._first_wait_s = 0
            await machine.consult_async("waits", self.name, int, lambda: asyncio.sleep(wait_s, wait_s))  # Only live.
        if 0 <= tick - self._refused_at < self._pause_s:
            raise SourceError(self._refusal)
        try:
            async for reading in self.read(machine, tick):
                yield reading
        except LoginRefusedError as refusal:
            self._refused_at, self._pause_s = tick, min(2 * self._pause_s or FIRST_PAUSE_S, LONGEST_PAUSE_S)
            self._refusal = f"{refusal}. The next try comes after {self._pause_s} s"
            raise SourceError(self._refusal) from None
        self._pause_s = 0


def read_credentials(path: Path, shape: type[Secrets]) -> Secrets:
    """Call it through `poller_files.read`, in a `live` callback. Its OSError never quotes the file."""
    try:
        return config.convert(config.parse(config.read_text(path), ""), shape, "")
    except FileNotFoundError:  # What was given as its name may be the secret.
        problem = "cannot read the credentials: `credentials` must name a file, by a path relative to the inventory"
    except OSError as error:
        problem = f"cannot read the credentials in {path}: {error.strerror}"
    except UserError:
        keys = ", ".join(f'{key} = "..."' for key in shape.__struct_fields__)
        problem = f"the credentials in {path} must be TOML with no other lines than {keys}"
    raise OSError(errno.EINVAL, problem)
