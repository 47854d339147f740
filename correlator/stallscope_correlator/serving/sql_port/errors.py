"""The errors that are sent to clients, with their SQLSTATE codes."""

from enum import StrEnum


class SqlState(StrEnum):
    """PostgreSQL's SQLSTATE codes, by which drivers choose an exception."""

    WARNING = "01000"
    PROTOCOL_VIOLATION = "08P01"
    NOT_SUPPORTED = "0A000"
    BAD_DATA = "22000"
    BAD_ENCODING = "22021"
    BAD_PARAMETER = "22023"
    READ_ONLY = "25006"
    NO_SUCH_STATEMENT = "26000"
    NOT_AUTHORISED = "28000"
    WRONG_PASSWORD = "28P01"
    NO_SUCH_PORTAL = "34000"
    BAD_QUERY = "42000"
    FORBIDDEN = "42501"
    SYNTAX = "42601"
    NO_SUCH_OBJECT = "42704"
    OUT_OF_MEMORY = "53200"
    TOO_MANY_CONNECTIONS = "53300"
    LIMIT_EXCEEDED = "54000"
    TOO_COMPLEX = "54001"
    CANCELLED = "57014"
    IO_ERROR = "58030"
    INTERNAL = "XX000"


class SqlError(Exception):
    """Ends a statement."""

    severity = "ERROR"

    def __init__(self, state: SqlState, message: str) -> None:
        super().__init__(message)
        self.state = state


class FatalError(SqlError):
    """Ends the connection."""

    severity = "FATAL"


def out_of_time(timeout_s: float) -> SqlError:
    return SqlError(SqlState.CANCELLED, f"the query passed the time limit of {timeout_s:g} s (`timeout_s`)")
