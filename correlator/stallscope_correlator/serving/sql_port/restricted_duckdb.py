"""A DuckDB that reads only the tables and keeps to its limits, and what its errors mean to a client."""

import duckdb

from stallscope_collector.errors import UserError
from stallscope_correlator.serving.sql_port.errors import SqlError, SqlState, out_of_time
from stallscope_correlator.serving.sql_port.worker_messages import WorkerSetup
from stallscope_correlator.store import database
from stallscope_correlator.store.database import Connection
from stallscope_correlator.store.origin import PROXY_SCHEME, ROOT

_STATES: dict[type[Exception], SqlState] = {
    duckdb.ParserException: SqlState.SYNTAX,
    duckdb.CatalogException: SqlState.NO_SUCH_OBJECT,
    duckdb.PermissionException: SqlState.FORBIDDEN,
    duckdb.InterruptException: SqlState.CANCELLED,
    duckdb.IOException: SqlState.IO_ERROR,
    duckdb.NotSupportedError: SqlState.NOT_SUPPORTED,
    duckdb.DataError: SqlState.BAD_DATA,
    duckdb.ProgrammingError: SqlState.BAD_QUERY,
    UserError: SqlState.BAD_QUERY,
}


def connect(setup: WorkerSetup) -> Connection:
    connection = database.connect()
    connection.execute(f"SET VARIABLE shown_settings = {database.text(setup.shown_settings)}")
    in_order = {
        "memory_limit": f"{setup.memory_mb // 2}MiB",  # It spills beyond that. The rest is for what it does not count.
        "threads": setup.threads,
        "temp_directory": setup.scratch,
        "max_temp_directory_size": f"{setup.memory_mb * 4}MiB",
        "max_execution_time": round(setup.timeout_s * 1000),
        "TimeZone": "UTC",
        "parquet_metadata_cache": True,
        "enable_external_file_cache": False,  # The kernel's cache is shared by all workers.
        "autoload_known_extensions": False,
        "autoinstall_known_extensions": False,
        "allow_persistent_secrets": False,
        "python_enable_replacements": False,
        "allowed_directories": [setup.tables, PROXY_SCHEME + ROOT],
        "enable_external_access": False,
        "lock_configuration": True,
    }
    for name, value in in_order.items():
        connection.execute(f"SET GLOBAL {name} = ?", [value])
    return connection


def explained(error: Exception, setup: WorkerSetup, interrupted: bool) -> SqlError:
    if isinstance(error, SqlError):
        return error
    if isinstance(error, MemoryError | duckdb.OutOfMemoryException):
        return SqlError(SqlState.OUT_OF_MEMORY, f"the query needs more than {setup.memory_mb} MB (`memory_mb`)")
    if isinstance(error, duckdb.InterruptException) and not interrupted:
        return out_of_time(setup.timeout_s)
    if failure := database.bucket_failure(error):
        return SqlError(SqlState.IO_ERROR, failure)
    state = next((state for kind, state in _STATES.items() if isinstance(error, kind)), SqlState.INTERNAL)
    return SqlError(state, str(error).partition("\n\nLINE ")[0])  # That would quote our SQL, not the user's.
