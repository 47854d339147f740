"""The real agent beside node_exporter, on a constructed 8-GPU node with a job of 100 processes. It needs root."""

import subprocess
import sys


def run():
    command = "unshare", "--mount", "--net", sys.executable, "-m", "tests.benchmarks._agent.race"
    return subprocess.run(command).returncode == 0
