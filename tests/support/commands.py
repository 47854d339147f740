"""The installed commands, as real processes."""

import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

STALLSCOPE = Path(sys.executable).with_name("stallscope")
AGENT = Path(sys.executable).with_name("stallscope-agent")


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
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, patience_s=90):
    """Return the first true result of `check`. The patience only ends a test that would otherwise never end."""
    give_up = time.monotonic() + patience_s
    while True:
        began = time.monotonic()
        if result := check():
            return result
        assert time.monotonic() < give_up, f"{check} never held"
        # A costly check must leave the CPU to what it is waiting for.
        time.sleep(min(max(0.1, time.monotonic() - began), 2))
