"""Authenticates HTTP requests, and checks that the user may call the route or write the batch."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, replace
from http import HTTPStatus

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from stallscope_collector import wire
from stallscope_collector.connections import USER
from stallscope_collector.service import HEALTH_PATH
from stallscope_collector.tables import facility
from stallscope_collector.tables.fabric import SwitchPort
from stallscope_correlator.common.security.audit import AuditLog
from stallscope_correlator.common.security.permissions import roles_for
from stallscope_correlator.common.security.user import READING, User
from stallscope_correlator.common.security.users import Users
from stallscope_correlator.common.settings.security import SecuritySettings

TARGET_COLUMNS = {row.table: "target" for row in facility.ROWS} | {SwitchPort.table: "switch"}
LONGEST_PERSON = 200


@dataclass(frozen=True)
class AccessControl:
    users: Users
    audit: AuditLog
    settings: SecuritySettings

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        resource = request.match_info.route.resource  # The router's own reading of the path, however it was spelled.
        if (path := resource.canonical if resource else "") == HEALTH_PATH:
            return await handler(request)
        if (user := self._logged_in(request)) is None:
            sent = "Authorization" in request.headers
            reason = "the token or password is wrong, or was revoked" if sent else "this needs a token or a password"
            return self._refuse(request, None, HTTPStatus.UNAUTHORIZED, reason)
        if (acting := self._person(request) if user.role == "proxy" else user) is None:
            reason = f"a proxy must name one person in {self.settings.proxy_header}"
            return self._refuse(request, user, HTTPStatus.FORBIDDEN, reason)
        allowed = roles_for(request.method, path)
        if acting.role not in allowed:
            reason = f"{path or 'this'} needs the role {' or '.join(allowed)}, and {acting.name} has {acting.role}"
            return self._refuse(request, acting, HTTPStatus.FORBIDDEN, reason)
        request[USER], request[_ADMITTED] = user.name, (self, acting)
        return await handler(request)

    def _logged_in(self, request: web.Request) -> User | None:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.users.with_token(secret.strip())
        if scheme.lower() != "basic":
            return None
        try:
            name, _, password = base64.b64decode(secret).decode().partition(":")
        except ValueError:
            return None
        return self.users.with_password(name, password)

    def _person(self, request: web.Request) -> User | None:
        """Two names are refused: one of them came from the proxy's client."""
        match request.headers.getall(self.settings.proxy_header, []):
            case [name] if 0 < len(name) <= LONGEST_PERSON and name.isprintable():
                listed = self.users.named(name)
                person = (
                    listed if listed and listed.role in (*READING, "owner") else User(name, self.settings.proxy_role)
                )
                header = self.settings.proxy_teams_header
                # As with the name, a second header may be the visitor's own.
                teams = given if header and len(given := request.headers.getall(header, [])) == 1 else []
                return replace(person, teams=",".join([person.teams, *teams]))
        return None

    def _refuse(self, request: web.Request, user: User | None, status: HTTPStatus, reason: str) -> web.Response:
        self.audit.refusal(user.name if user else None, request.remote, reason)
        reply = web.json_response(body=msgspec.json.encode(wire.Refusal(reason)), status=status)
        if status == HTTPStatus.UNAUTHORIZED:
            reply.headers["WWW-Authenticate"] = 'Basic realm="stallscope", charset="UTF-8"'
        reply.force_close()  # So each guess costs a new TLS handshake.
        return reply


_ADMITTED: web.RequestKey[tuple[AccessControl, User]] = web.RequestKey("admitted", tuple)


def acting_user(request: web.Request) -> User | None:
    """Behind a proxy, the person that it names. None if there are no credentials."""
    return request[_ADMITTED][1] if _ADMITTED in request else None


def login_name(request: web.Request) -> str | None:
    """The name of a token that stands for one node. None if many nodes share it, or there are no credentials."""
    _, user = request.get(_ADMITTED, (None, None))
    return user.name if user and not user.nodes else None


def why_forbidden(request: web.Request, batch: wire.Batch) -> str | None:
    """None if whoever sent the request may write the batch, as anyone may where there are no credentials."""
    if (admitted := request.get(_ADMITTED)) is None:
        return None
    control, user = admitted
    if reason := next(_violations(control.users, user, batch), None):
        control.audit.refusal(user.name, request.remote, reason)
    return reason


def _violations(users: Users, user: User, batch: wire.Batch) -> Iterator[str]:
    node = batch.node
    if users.belongs_to_another(node, user):
        yield f"{user.name} may not send as {node!r}, which has a credential of its own"
    if node not in user.allowed_nodes:
        yield f"{user.name} may not send as {node!r}: allow it with `stallscope credentials add --nodes`"
    for table in TARGET_COLUMNS.keys() & batch.tables.keys():
        labels = batch.tables[table].labels
        named = {name or "" for name in labels.get(TARGET_COLUMNS[table], [""])} | {*labels.get("host", ())}
        for name in sorted(name for name in named if name is not None and name not in user.allowed_targets):
            yield f"{user.name} may not report on {name[:253]!r}: allow it with `stallscope credentials add --targets`"
