"""systemd's own tools read the units, and `setpriv` gives the agent what its unit would."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from stallscope_collector import cli as agent_cli
from stallscope_correlator.app import cli
from tests.support.commands import need, output, run

UNITS = Path(__file__).parents[2] / "deploy/systemd"
GREATEST_EXPOSURE = {"stallscope-agent": 35, "stallscope-facility": 20, "stallscope": 20}
each_unit = pytest.mark.parametrize("unit", sorted(path.stem for path in UNITS.glob("*.service")))


def setting(unit, key):
    return " ".join(re.findall(rf"(?m)^{key}=(.*)", (UNITS / f"{unit}.service").read_text()))


@each_unit
def test_systemd_has_no_complaint(unit, tmp_path):
    need("systemd-analyze")
    installed = tmp_path / f"{unit}.service"
    installed.write_text((UNITS / installed.name).read_text().replace("/opt/stallscope", sys.prefix))
    verified = run("systemd-analyze", "verify", installed)
    assert (verified.returncode, verified.stderr) == (0, "")  # It only warns of a key that it does not know.
    output("systemd-analyze", "security", "--offline=true", f"--threshold={GREATEST_EXPOSURE[unit]}", installed)


@each_unit
def test_the_command_is_one_of_ours(unit):
    program, name, *options = shlex.split(setting(unit, "ExecStart"))
    group = {"stallscope": cli.main, "stallscope-agent": agent_cli.main}[Path(program).name]
    options[options.index("--config") + 1] = __file__
    assert group.get_command(None, name).make_context(name, options).params["config"] == Path(__file__)


def test_the_units_users_are_made(tmp_path):
    need("systemd-sysusers")
    (tmp_path / "etc").mkdir()
    output("systemd-sysusers", f"--root={tmp_path}", UNITS / "stallscope.sysusers")
    made = {line.partition(":")[0] for line in (tmp_path / "etc/passwd").read_text().splitlines()}
    assert made == {setting(unit, "User") for unit in GREATEST_EXPOSURE}


def test_the_agents_capabilities_show_another_users_job_and_the_kernels_log():
    need("setpriv")
    if os.geteuid() or not Path("/dev/kmsg").is_char_device():
        pytest.skip("needs root and /dev/kmsg")
    granted = setting("stallscope-agent", "AmbientCapabilities").split()
    assert granted == setting("stallscope-agent", "CapabilityBoundingSet").split()

    def sees(capabilities):
        listed = ",".join(["-all", *(f"+{each.removeprefix('CAP_').lower()}" for each in capabilities)])
        grant = [f"--{kind}={listed}" for kind in ("inh-caps", "ambient-caps", "bounding-set")]
        nobody = "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--no-new-privs", *grant
        looks = f"cat /proc/{os.getpid()}/io", "true </dev/kmsg"
        return [run(*nobody, "sh", "-c", look).returncode == 0 for look in looks]

    assert sees(granted) == [True, True]
    assert not sees(set(granted) - {"CAP_SYS_PTRACE"})[0]
    assert not sees(set(granted) - {"CAP_DAC_READ_SEARCH"})[0]
