"""The statements and portals that a session keeps for the extended protocol."""

from collections.abc import Sequence
from dataclasses import dataclass

from stallscope_correlator.serving.sql_port import parameters, statements
from stallscope_correlator.serving.sql_port.errors import SqlError, SqlState
from stallscope_correlator.serving.sql_port.protocol import MessageBody, int32
from stallscope_correlator.serving.sql_port.query_run import QueryRun
from stallscope_correlator.serving.sql_port.worker_messages import Parameter, Request, ResultColumn, is_binary

MOST_KEPT_BYTES = 2**23
_BYTES_OF_AN_ENTRY = 2**12
_BYTES_OF_A_PARAMETER = 2**7


@dataclass
class Statement:
    sql: str
    oids: list[int]
    described_columns: Sequence[ResultColumn] | None = None

    def description(self) -> Request:
        return Request(self.sql, [Parameter(oid) for oid in self.oids], describe_only=True)

    def parameter_description(self) -> bytes:
        return len(self.oids).to_bytes(2) + int32(*self.oids)


@dataclass
class Portal:
    request: Request
    run: QueryRun | None = None


class Prepared:
    def __init__(self) -> None:
        self._statements: dict[str, Statement] = {}
        self._portals: dict[str, Portal] = {}
        self._sizes: dict[tuple[bytes, str], int] = {}

    def parse(self, fields: MessageBody) -> None:
        name, [sql, *others] = fields.string(), statements.split(fields.string()) or [""]
        if others:
            raise SqlError(SqlState.SYNTAX, "a prepared statement cannot hold several statements")
        oids = parameters.types(sql, [fields.int32() for _ in range(fields.uint16())])
        self._make_room(b"S", name, len(sql) + _BYTES_OF_A_PARAMETER * len(oids))
        self._statements[name] = Statement(sql, oids)

    def bind(self, fields: MessageBody) -> None:
        name, statement = fields.string(), self.statement(fields.string())
        formats = [fields.uint16() for _ in range(fields.uint16())]
        if (count := fields.uint16()) != len(statement.oids):
            raise SqlError(SqlState.PROTOCOL_VIOLATION, f"got {count} parameters, and expected {len(statement.oids)}")
        given = [Parameter(oid, is_binary(formats, at), fields.value()) for at, oid in enumerate(statement.oids)]
        wanted = [fields.uint16() for _ in range(fields.uint16())]
        size = sum(len(each.value or b"") + _BYTES_OF_A_PARAMETER for each in given)
        self._make_room(b"P", name, size + len(statement.sql) + 8 * len(wanted))
        self._portals[name] = Portal(Request(statement.sql, given, wanted, statement.described_columns))

    def statement(self, name: str) -> Statement:
        if name not in self._statements:
            raise SqlError(SqlState.NO_SUCH_STATEMENT, f"there is no prepared statement {name!r}")
        return self._statements[name]

    def portal(self, name: str) -> Portal:
        if name not in self._portals:
            raise SqlError(SqlState.NO_SUCH_PORTAL, f"there is no portal {name!r}")
        return self._portals[name]

    def close(self, kind: bytes, name: str) -> None:
        self._sizes.pop((kind, name), None)
        if kind == b"S":
            self._statements.pop(name, None)
        elif kind == b"P" and (portal := self._portals.pop(name, None)) and portal.run:
            portal.run.discard()

    def close_portals(self) -> None:
        for name in list(self._portals):
            self.close(b"P", name)

    def deallocate(self, name: str) -> None:
        for each in list(self._statements) if name.upper() == "ALL" else [name.strip('"')]:
            self.close(b"S", each)

    def _make_room(self, kind: bytes, name: str, size: int) -> None:
        self.close(kind, name)
        size += len(name) + _BYTES_OF_AN_ENTRY
        if size + sum(self._sizes.values()) > MOST_KEPT_BYTES:
            raise SqlError(SqlState.LIMIT_EXCEEDED, "this connection keeps too many prepared statements: close some")
        self._sizes[kind, name] = size
