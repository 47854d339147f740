"""A Slurm client that calls slurmrestd."""

import asyncio
import re
import ssl
from http import HTTPStatus
from urllib.parse import urlsplit

import aiohttp

from stallscope_correlator.common.settings.slurm import SlurmSettings
from stallscope_correlator.inputs.schedulers import SchedulerError
from stallscope_correlator.inputs.schedulers.slurm import accounting, controller
from stallscope_correlator.inputs.schedulers.slurm.attempts import SlurmAttempt
from stallscope_correlator.inputs.schedulers.slurm.client import (
    Entries,
    entries,
    error_messages,
    parsed,
    readable,
    sections,
)

VERSIONS = [f"v0.0.{each}" for each in (*range(45, 37, -1), *range(46, 52))]
"""From Slurm 26.05 back to 22.05, and then those of releases to come."""
OLD_QUERIES = ("v0.0.37", "v0.0.38", "v0.0.39")
REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NETWORK_AUTHENTICATION_REQUIRED)


class Rest:
    def __init__(self, settings: SlurmSettings, url: str) -> None:
        self._settings = settings
        self._url = url
        self._version = settings.api_version

    async def jobs(self) -> Entries:
        return await self._list("slurm", "jobs", fields=controller.FIELDS)

    async def nodes(self) -> Entries:
        return await self._list("slurm", "nodes")

    async def reservations(self) -> Entries:
        return await self._list("slurm", "reservations")

    async def accounted(self, since: int, until: int) -> list[SlurmAttempt]:
        if await self._api_version() in OLD_QUERIES:
            query = {"start_time": f"uts{since}", "end_time": f"uts{until}"}
        else:
            query = {"start_time": str(since), "end_time": str(until)}
            query |= {"show_duplicates": "true", "disable_truncate_usage_time": "true"}
        jobs = await self._list("slurmdb", "jobs", query | {"skip_steps": "true"})
        return await asyncio.to_thread(readable, jobs, accounting.json_attempt)

    async def _list(
        self, service: str, key: str, query: dict[str, str] | None = None, fields: tuple[str, ...] = ()
    ) -> Entries:
        path = f"/{service}/{await self._api_version()}/{key}"
        if (reply := await self._get(path, query)) is None:
            if service == "slurm":
                self._version = self._settings.api_version  # Slurm may have been upgraded.
            raise SchedulerError(f"{self._url} does not serve {path}")
        return await parsed(path, lambda: entries(reply, key, fields))

    async def _api_version(self) -> str:
        if self._version:
            return self._version
        for version in VERSIONS:
            if await self._get(f"/slurm/{version}/ping") is not None:
                self._version = version
                return version
        raise SchedulerError(f"{self._url} serves no known version of Slurm's API: check `url`, or set `api_version`")

    async def _get(self, path: str, query: dict[str, str] | None = None) -> str | None:
        """None if there is no such path. A redirect is not followed, so that the token goes nowhere else."""
        headers, timeout = await asyncio.to_thread(self._headers), aiohttp.ClientTimeout(self._settings.timeout_s)
        base, connector = await self._connection()
        try:
            async with (
                aiohttp.ClientSession(connector=connector, headers=headers, timeout=timeout) as session,
                session.get(base + path, params=query, allow_redirects=False) as response,
            ):
                status, body = response.status, (await response.read()).decode(errors="replace")
        except TimeoutError:
            raise SchedulerError(f"{self._url} took over {timeout.total:g} s (`timeout_s`)") from None
        except aiohttp.ClientError as error:
            raise SchedulerError(f"cannot reach {self._url}: {error}") from None
        if status in (HTTPStatus.OK, HTTPStatus.NOT_FOUND):
            return body if status == HTTPStatus.OK else None
        message = _error_in(body.replace(token, "...") if (token := headers.get("X-SLURM-USER-TOKEN")) else body)
        advice = ". Check `token_file` and `user`" if status in REFUSALS or "uthentication" in message else ""
        raise SchedulerError(f"{self._url} answers {status} for {path}: {message}{advice}")

    async def _connection(self) -> tuple[str, aiohttp.BaseConnector]:
        url = urlsplit(self._url)
        if url.scheme == "unix":
            return "http://localhost", aiohttp.UnixConnector(url.path)
        if not (ca_file := self._settings.ca_file):
            return self._url.rstrip("/"), aiohttp.TCPConnector()
        try:
            trust = await asyncio.to_thread(ssl.create_default_context, cafile=ca_file)
        except OSError as error:
            raise SchedulerError(f"cannot read `ca_file` {ca_file}: {error.strerror}") from None
        return self._url.rstrip("/"), aiohttp.TCPConnector(ssl=trust)

    def _headers(self) -> dict[str, str]:
        """The token is read for each call, so that it can be replaced at any time."""
        headers = {"Accept": "application/json"}
        if self._settings.user:
            headers["X-SLURM-USER-NAME"] = self._settings.user
        if path := self._settings.token_file:
            try:
                token = path.read_text("utf-8-sig", "replace").strip().removeprefix("SLURM_JWT=")
            except OSError as error:
                raise SchedulerError(f"cannot read `token_file` {path}: {error.strerror}") from None
            if not re.fullmatch(r"[!-~]+", token):
                raise SchedulerError(f"`token_file` {path} must hold one token, as `scontrol token` prints it")
            headers["X-SLURM-USER-TOKEN"] = token
        return headers


def _error_in(body: str) -> str:
    try:
        return error_messages(sections(body))
    except (ValueError, AttributeError, TypeError, RecursionError):
        return " ".join(body[:300].split())
