"""The option `--server`, with which a command asks a running correlator instead of reading its data directory."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import aiohttp
import click
import msgspec
from click.core import ParameterSource

from stallscope_collector.client import logged_in
from stallscope_collector.errors import UserError
from stallscope_collector.settings import AgentSecurity, AgentSettings

TIMEOUT_S = 300
Answer = TypeVar("Answer")
_FILE = click.Path(dir_okay=False, path_type=Path)


@dataclass(frozen=True)
class Server:
    url: str
    token_file: Path | None
    ca_file: Path | None

    def __post_init__(self) -> None:
        try:
            client = AgentSettings(self.url, security=AgentSecurity(token_file=self.token_file))
        except ValueError as error:
            raise UserError(str(error).replace("`correlator`", "--server")) from None
        if client.exposes_token:
            raise UserError("a token is sent over http:// only to this machine, so --server must begin with https://")

    def get(self, path: str) -> bytes:
        return asyncio.run(self._ask("GET", path, None))

    def read(self, path: str, kind: type[Answer], post: object = None) -> Answer:
        body = self.get(path) if post is None else asyncio.run(self._ask("POST", path, msgspec.json.encode(post)))
        try:
            return msgspec.json.decode(body, type=kind)
        except msgspec.DecodeError as error:
            raise UserError(f"{self.url} did not answer as a correlator of this release does: {error}") from None

    async def _ask(self, method: str, path: str, body: bytes | None) -> bytes:
        url, timeout = f"{self.url.rstrip('/')}/v1/{path}", aiohttp.ClientTimeout(TIMEOUT_S)
        try:
            async with (
                logged_in(self.token_file, self.ca_file) as session,
                session.request(method, url, data=body, timeout=timeout, allow_redirects=False) as reply,
            ):
                content = await reply.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise UserError(f"{self.url}: {error or f'no answer in {TIMEOUT_S} s'}") from None
        if reply.status == 200:
            return content
        try:
            reason = msgspec.json.decode(content, type=dict[str, str])["error"]
        except (msgspec.DecodeError, KeyError):
            reason = f"{self.url} answered with HTTP {reply.status}"
        raise UserError(reason + (". Give yours with --token-file" if reply.status == 401 else ""))


def server_option(command: Callable[..., None]) -> Callable[..., None]:
    """The command is given `server`, which is None if it should read the data directory."""

    @click.option("--server", metavar="URL", envvar="STALLSCOPE_SERVER", show_envvar=True, help="Ask this correlator.")
    @click.option(
        "--token-file", type=_FILE, envvar="STALLSCOPE_TOKEN_FILE", show_envvar=True, help="Your token for it."
    )
    @click.option("--ca-file", type=_FILE, envvar="STALLSCOPE_CA_FILE", show_envvar=True, help="Who vouches for it.")
    @wraps(command)
    def with_server(server: str | None, token_file: Path | None, ca_file: Path | None, **flags: Any) -> None:
        if server and (flags.get("data") or flags.get("example")):
            if click.get_current_context().get_parameter_source("server") == ParameterSource.COMMANDLINE:
                raise click.UsageError("give --server or local data, not both")
            server = None
        command(server=Server(server.strip(), token_file, ca_file) if server else None, **flags)

    return with_server
