"""Beginnings of command lines that run the rest as another user than root."""

import sys
from pathlib import Path

import stallscope_collector
from tests.live.rig import reachable
from tests.support.commands import need, output

AGENT_USER = 54321
UNIT_CAPABILITIES = "+sys_ptrace,+dac_read_search,+syslog"


def as_user(user, capabilities="-all"):
    identity = f"--reuid={user}", f"--regid={user}", "--clear-groups"
    return "setpriv", *identity, f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"


def within_reach(*folders):
    """Python, the agent and the folders can then be reached by every user."""
    needed = *folders, sys.prefix, sys.base_prefix, Path(stallscope_collector.__file__).parents[1]
    return "unshare", "--mount", sys.executable, reachable.__file__, *needed, "--"


def as_in_unit(folder, *, enters_namespaces=False):
    """With the capabilities and the filter of the agent's systemd unit, and perhaps the documented addition."""
    need("gcc", "setpriv")
    if not (program := folder / "refuse_calls").exists():
        output("gcc", "-Wall", "-o", program, Path(__file__).with_name("refuse_calls.c"))
    if enters_namespaces:
        return program, "--allow-setns", *as_user(AGENT_USER, f"{UNIT_CAPABILITIES},+sys_admin")
    return program, *as_user(AGENT_USER, UNIT_CAPABILITIES)
