"""Runs tasks in this process, or on the workers of a Dask scheduler."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Protocol, TypeVar

from stallscope_collector import __version__
from stallscope_collector.errors import UserError
from stallscope_correlator.common.settings.dask import DaskSettings

CONNECT_WITHIN_S = 10

Result = TypeVar("Result")


class Workers(Protocol):
    def submit(self, task: Callable[[], Result]) -> Future[Result]: ...

    def slots(self) -> int:
        """How many tasks can run at once, as of now."""


class ClusterError(UserError):
    """The scheduler cannot be used."""


class LocalWorkers:
    """Runs each task as it is submitted."""

    def submit(self, task: Callable[[], Result]) -> Future[Result]:
        outcome = Future[Result]()
        try:
            outcome.set_result(task())
        except Exception as error:
            outcome.set_exception(error)
        return outcome

    def slots(self) -> int:
        return 1


class _Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address
        self._executor = client.get_executor(pure=False)

    def submit(self, task: Callable[[], Result]) -> Future[Result]:
        """It never waits for the scheduler."""
        with self._translating_errors():
            outcome: Future[Result] = self._executor.submit(partial(_on_a_worker, __version__, task))
        return outcome

    def slots(self) -> int:
        with self._translating_errors():
            return sum(self._client.nthreads(callback_timeout=CONNECT_WITHIN_S).values())

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Dask has no one type for a client that has lost its scheduler.
            raise ClusterError(f"lost the Dask scheduler at {self._address}") from error


def _on_a_worker(release: str, task: Callable[[], Result]) -> Result:
    if release != __version__:
        raise UserError(f"a Dask worker has stallscope {__version__}, and needs {release}")
    return task()


def require_dask() -> None:
    if not find_spec("distributed"):
        raise ClusterError(
            "[correlator.dask] needs Dask: install stallscope with its extra, as in pip install '.[dask]'"
        )


@contextmanager
def open_workers(settings: DaskSettings) -> Iterator[Workers]:
    if not settings.scheduler:
        yield LocalWorkers()
        return
    client = _connect(settings)
    try:
        yield _Cluster(client, settings.scheduler)
    finally:
        client.close()


def _connect(settings: DaskSettings) -> Any:
    require_dask()
    distributed = import_module("distributed")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # Its failures also come as exceptions.
    files = {
        "tls_ca_file": settings.ca_file,
        "tls_client_cert": settings.cert_file,
        "tls_client_key": settings.key_file,
    }
    try:
        for path in filter(None, files.values()):
            path.open().close()  # The error of the TLS library would not name the file.
        given = {name: str(path) for name, path in files.items() if path}
        security = distributed.Security(require_encryption=bool(given), **given)
        return distributed.Client(settings.scheduler, security=security, timeout=CONNECT_WITHIN_S, set_as_default=False)
    except OSError as error:
        raise ClusterError(
            f"cannot use the Dask scheduler at {settings.scheduler}: {error.__cause__ or error}"
        ) from None
