"""No container engine runs here, so each Dockerfile's steps run directly, with its folders under a temporary one."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

from stallscope_correlator.store.query import open_views
from tests.support.commands import eventually, free_port, output, running

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


def build(name, root):
    """Return the image's entry command. The steps that change the base image itself are left out."""
    text = (ROOT / f"deploy/images/{name}.Dockerfile").read_text()
    steps = re.findall(r"(?m)^([A-Z]+) (.*)", re.sub(r"/(source|opt|var)\b", rf"{root}/\1", text))
    tools = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for verb, rest in steps:
        if verb == "WORKDIR":
            (here := Path(rest)).mkdir(parents=True)
        elif verb == "COPY" and not rest.startswith("--from=build"):
            copy(*rest.split(), into=here)
        elif verb == "RUN" and not rest.startswith(("useradd", "pip install")):
            output("sh", "-c", rest, cwd=here, env=tools)
    shutil.rmtree(here)  # The last stage has only what was installed.
    last = dict(steps)
    program, *arguments = json.loads(last["ENTRYPOINT"]) + json.loads(last["CMD"])
    return shutil.which(program, path=last["ENV"].removeprefix("PATH=")), *arguments


def copy(*names, into):
    for source in (ROOT / name for name in names[:-1]):
        if source.is_dir():
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(source, into / names[-1], symlinks=True, ignore=ignored, dirs_exist_ok=True)
        else:
            shutil.copy(source, into / names[-1])


def reporting_nodes(port):
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        return b"stallscope_correlator_reporting_nodes 1" in page.read()


def test_the_agents_image_reports_to_the_correlators(tmp_path):
    correlator, agent, port = build("correlator", tmp_path / "c"), build("agent", tmp_path / "a"), free_port()
    to_it = f"--correlator=http://127.0.0.1:{port}", "--listen=127.0.0.1:0", "--node=n1"
    with running(*correlator, f"--listen=127.0.0.1:{port}"), running(*agent, *to_it, stderr=subprocess.DEVNULL):
        eventually(lambda: reporting_nodes(port))
        with urlopen(f"http://127.0.0.1:{port}/runbooks/hang") as page:
            assert page.status == 200
    query = "SELECT node FROM nodes"
    with open_views(tmp_path / "c/var/lib/stallscope/data", used_in=query) as views:
        assert views.sql(query).fetchall() == [("n1",)]
