"""NCCL listens on loopback, which in a pod is the pod's own. Reaching it needs the documented addition to the unit."""

import subprocess
import sys

import pytest

from tests.live.rig.network import star
from tests.live.rig.users import as_in_unit, within_reach
from tests.live.waits.scenario import CHECKOUT
from tests.support.commands import output, running

JOB = """
from tests.support.nccl_ras import Rank, serving
with serving(lambda: [[Rank("192.0.2.2", 7, 0, 5), Rank("192.0.2.10", 7, 0, 4)]], port=28028):
    print(flush=True)
    input()
"""
AGENT = """
import sys
from stallscope_collector.sources.job.nccl.source import NcclRas
from tests.collector.sources.job.waiting_jobs import sample_live
print(sample_live(NcclRas, int(sys.argv[1]))[-1])
"""


@pytest.mark.usefixtures("root")
@pytest.mark.parametrize(("enters", "expected"), [(False, "needs CAP_SYS_ADMIN"), (True, "status='behind'")])
def test_a_pods_nccl_is_asked_only_by_an_agent_that_may_enter(tmp_path, enters, expected):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        star("node", "pod") as (_, node, pod),
        running(*pod.enter, sys.executable, "-c", JOB, cwd=CHECKOUT, **pipes) as job,
    ):
        job.stdout.readline()
        user = *within_reach(CHECKOUT, tmp_path), *as_in_unit(tmp_path, enters_namespaces=enters)
        assert expected in output(*node.enter, *user, sys.executable, "-c", AGENT, job.pid, cwd=CHECKOUT)
