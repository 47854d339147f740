"""The real SQL port over a data directory, and a client that sends it raw messages."""

import asyncio
import socket
import struct
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

import trustme

from stallscope_correlator.common.settings.sql import SqlSettings
from stallscope_correlator.serving.sql_port.server import serving
from stallscope_correlator.store import manifest
from stallscope_correlator.store.database import Snapshot

PASSWORD = "correct horse"
RUNAWAY = "SELECT count(*) FROM range(10_000_000_000_000) WHERE hash(range) = 1"


@contextmanager
def sql_port(folder, shown_settings="{}", **settings):
    """Serve `folder` on a free port, from a thread, and give a URL for psycopg or psql. It follows the manifest."""
    settings = SqlSettings(**{"listen": "127.0.0.1:0", "workers": 1} | settings)
    loop, stack = asyncio.new_event_loop(), AsyncExitStack()
    (thread := Thread(target=loop.run_forever)).start()

    def wait_for(work):
        return asyncio.run_coroutine_threadsafe(work, loop).result()

    try:
        port = serving(settings, lambda: Snapshot(folder, manifest.read(folder)), shown_settings=shown_settings)
        address = wait_for(stack.enter_async_context(port))
        yield f"postgresql://planner@127.0.0.1:{address.port}/stallscope"
    finally:
        wait_for(stack.aclose())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def certificates(folder):
    """Write an authority to `ca.pem`, and give the settings for a certificate that it signed."""
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued.cert_chain_pems[0].write_to_path(folder / "certificate.pem")
    issued.private_key_pem.write_to_path(folder / "key.pem")
    return {"certificate": folder / "certificate.pem", "key": folder / "key.pem"}


def worker_of(connection):
    """The folder in /proc of the process that answers, on a port with one worker."""
    [(scratch,)] = connection.execute("SELECT current_setting('temp_directory')").fetchall()
    children = " ".join(path.read_text() for path in Path("/proc/self/task").glob("*/children")).split()
    [pid] = [pid for pid in children if f'"{scratch}"' in Path("/proc", pid, "cmdline").read_text()]
    return Path("/proc", pid)


def columns_of(connection, view):
    return [column.name for column in connection.execute(f"FROM {view} LIMIT 0").description]


def count(connection, view):
    return connection.execute(f"SELECT count(*) FROM {view}").fetchone()[0]


def message(kind, *fields):
    body = b"".join(field.encode() + b"\0" if isinstance(field, str) else field for field in fields)
    return kind + struct.pack("!i", len(body) + 4) + body


STARTUP = message(b"", struct.pack("!hh", 3, 0), "user", "planner", "")


def damaged(conversation, dice):
    messages = [bytearray(each) for each in conversation]
    for _ in range(dice.randint(1, 3)):
        victim = dice.choice(messages)
        match dice.randrange(4):
            case 0:
                messages.insert(dice.randrange(len(messages)), victim.copy())
            case 1:
                victim[:] = message(bytes(victim[:1]), bytes(victim[5 : dice.randint(5, max(5, len(victim)))]))
            case _:
                victim[dice.randrange(len(victim))] = dice.choice([0, 1, 127, 255, dice.randrange(256)])
    return b"".join(messages)


@contextmanager
def raw_client(url, greeting=STARTUP):
    address = "127.0.0.1", urlsplit(url).port
    with socket.create_connection(address, timeout=90) as connection, connection.makefile("rb") as stream:
        connection.sendall(greeting)
        yield RawClient(connection, stream)


class RawClient:
    def __init__(self, connection, stream):
        self.socket = connection
        self._stream = stream

    def replies(self, until=b"Z"):
        """Each message's kind and body, up to one of the kind `until` or the end of the connection."""
        found = []
        while kind := self._stream.read(1):
            found.append((kind, self._stream.read(int.from_bytes(self._stream.read(4)) - 4)))
            if kind == until:
                break
        return found

    def ask(self, *messages, until=b"Z"):
        self.socket.sendall(b"".join(messages))
        return self.replies(until)


def kinds(replies):
    return b"".join(kind for kind, _ in replies).decode()


def states(replies):
    return [body.split(b"\0C")[1][:5].decode() for kind, body in replies if kind == b"E"]
