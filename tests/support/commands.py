"""The installed commands, as real processes."""

import atexit
import json
import random
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

STALLSCOPE = Path(sys.executable).with_name("stallscope")
AGENT = Path(sys.executable).with_name("stallscope-agent")
PORTS = range(20_000, 30_000)
"""Below those that the kernel gives to a connection, or to a listener on port 0."""


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"needs {', '.join(missing)}")


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)


def output(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sql(query, data):
    return json.loads(output(STALLSCOPE, "sql", query, "--data", data, "--format", "json"))


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def free_port():
    """It stays free: every test process first claims the port's name, and keeps that until it ends."""
    for port in random.sample(PORTS, 100):
        atexit.register((claim := socket.socket(socket.AF_UNIX)).close)
        with suppress(OSError):
            claim.bind(f"\0stallscope-test-port-{port}")
            socket.create_server(("127.0.0.1", port)).close()
            return port
    raise OSError("no port is free")


def eventually(check, patience_s=240):
    """Return the first true result of `check`. The patience only ends a test that would otherwise never end."""
    give_up = time.monotonic() + patience_s
    while True:
        began = time.monotonic()
        if result := check():
            return result
        assert time.monotonic() < give_up, f"{check} never held"
        # A costly check must leave the CPU to what it is waiting for.
        time.sleep(min(max(0.1, time.monotonic() - began), 2))
