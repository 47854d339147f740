"""Serves the planners' reports at `/v1/reports/NAME`.

A report may take gigabytes and minutes, so each is made in a process of its own, which this module also is.
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from pathlib import Path

import msgspec
from aiohttp import web

from stallscope_collector.errors import UserError
from stallscope_correlator.app.report_request import ReportRequest, Texts, chosen_reports
from stallscope_correlator.app.server.service import Correlator
from stallscope_correlator.common.security.access import acting_user
from stallscope_correlator.common.security.viewer import Viewer, viewer_of
from stallscope_correlator.common.settings.reports import ReportSettings
from stallscope_correlator.serving.reports.planning import output
from stallscope_correlator.serving.web import replies, requests
from stallscope_correlator.serving.web.requests import RequestError

LONGEST_S = 240
"""Waiting for earlier reports included."""
MOST_WAITING = 8
REFUSED_STATUS = 3
CONTENT_TYPES = {"csv": "text/csv", "json": "application/json", "html": "text/html"}
PAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
_LISTS = {field.encode_name for field in msgspec.structs.fields(ReportRequest) if field.type == Texts}
Task = tuple[ReportRequest, str, ReportSettings]


@asynccontextmanager
async def serve_reports(correlator: Correlator) -> AsyncIterator[None]:
    settings, admitted, turn = correlator.settings, asyncio.Semaphore(MOST_WAITING), asyncio.Lock()

    async def answer(request: web.Request) -> web.Response:
        requests.check_host(request, settings)
        given = {name: request.query.getall(name) if name in _LISTS else text for name, text in request.query.items()}
        asked = requests.converted(given | {"name": request.match_info["name"]}, ReportRequest)
        task = _within_rights(asked, viewer_of(acting_user(request))), str(settings.data), settings.reports
        if admitted.locked():
            raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, "Too many reports are being made. Try again.")
        try:
            async with admitted, asyncio.timeout(LONGEST_S), turn:
                reply = replies.text(await _in_process(task), CONTENT_TYPES.get(asked.style, "text/plain"))
        except TimeoutError:
            raise RequestError(HTTPStatus.GATEWAY_TIMEOUT, "This took too long. Try a shorter range.") from None
        reply.headers["Content-Security-Policy"] = PAGE_POLICY
        return reply

    correlator.app.router.add_get("/v1/reports/{name}", answer)
    yield


def _within_rights(asked: ReportRequest, viewer: Viewer) -> ReportRequest:
    """An owner's report is filtered to their own jobs, or to teams of theirs. One that takes no such filter fails."""
    if viewer.owner is None or (asked.team and set(asked.team) <= set(viewer.teams)):
        return asked
    if asked.team or set(asked.user) - {viewer.owner}:
        raise RequestError(HTTPStatus.FORBIDDEN, "you may see only your own jobs, or with --team those of your teams")
    return msgspec.structs.replace(asked, user=(viewer.owner,))


async def _in_process(task: Task) -> str:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(sys.executable, "-P", "-m", __name__, stdin=pipe, stdout=pipe)
    try:
        said = (await process.communicate(msgspec.json.encode(task)))[0].decode()
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode == REFUSED_STATUS:
        raise RequestError(HTTPStatus.BAD_REQUEST, said)
    if process.returncode:
        raise RequestError(HTTPStatus.INTERNAL_SERVER_ERROR, "The report failed. The correlator's log says why.")
    return said


def _make_one() -> None:
    os.nice(10)  # Analysis and alerts come first.
    asked, data, settings = msgspec.json.decode(sys.stdin.buffer.read(), type=Task)
    try:
        said, status = output.FILES[asked.style](chosen_reports(asked, Path(data), settings)), 0
    except UserError as error:
        said, status = str(error), REFUSED_STATUS
    sys.stdout.buffer.write(said.encode())
    sys.exit(status)


if __name__ == "__main__":
    _make_one()
