import errno
import tempfile
from pathlib import Path

import msgspec
import pytest
from hypothesis import given

from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.machine.recorder import RecordingMachine
from stallscope_collector.machine.recording import Failure
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.sources.facility.inventory import TargetInventory
from tests.collector.nodes import START, Node, machine
from tests.support.commands import AGENT, free_port, run
from tests.support.damage import damaged
from tests.support.inventory import ManagementHost

EXAMPLE = Path(__file__).parents[4] / "deploy" / "targets.toml"
ONE = '[[target]]\nname = "a"\nprotocol = "redfish"\naddress = "a.invalid"\n'


def read(path, on):
    """The inventory's health, and its targets by source."""
    probes = SourceRunners([TargetInventory], {"targets": {"inventory": str(path)}})
    health = next(iter(probes)).read(on, START).health
    return health, {probe.source.name: probe.source.target for probe in list(probes)[1:]}


def load(text):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "targets.toml")
        if text is not None:
            path.write_text(text)
        return read(path, LiveMachine())


def test_without_an_inventory_there_is_nothing_to_poll():
    assert Node(TargetInventory).tick().health("targets").status == "absent"


def test_the_example_has_ranges_defaults_and_paths_beside_it():
    health, targets = read(EXAMPLE, LiveMachine())
    bmc, cdu = targets["redfish/gpu007"], targets["redfish/rack4-cdu"]
    assert health == ("ok", None)
    assert sum(name.startswith("redfish/gpu") for name in targets) == 128
    assert (bmc.address, bmc.host, bmc.credentials) == (
        "gpu007-bmc.example.com",
        "gpu007",
        EXAMPLE.with_name("bmc.secret"),
    )
    assert (bmc.verify_tls, bmc.period_s, bmc.timeout_s) == (True, 10, 60)
    assert (cdu.verify_tls, cdu.credentials.name, targets["ipmi/login1"].period_s) == (False, "cdu.secret", 30)


def test_several_ranges_in_one_name():
    _, targets = load(ONE.replace('"a"', '"r[1-2]n[09-10]"').replace("a.invalid", "{name}"))
    assert [target.address for target in targets.values()] == ["r1n09", "r1n10", "r2n09", "r2n10"]


def test_a_large_inventory_starts_little_by_little():
    node = ManagementHost(ONE.replace('"a"', '"a[1-21]"').replace("a.invalid", "{name}"))
    node.tick(failures={"waits": {f"redfish/a{n}": Failure(errno.EINTR, "it waited") for n in range(1, 22)}})
    assert [n for n in range(1, 22) if "it waited" in node.health(f"redfish/a{n}").detail] == [21]


def test_a_file_as_people_type_it():
    typed = ONE.replace("name", "Name").replace("redfish", "Redfish") + 'Verify-TLS = "false"\nperiod_s = "20"\n'
    target = load("\ufeff" + typed.replace("\n", "\r\n"))[1]["redfish/a"]
    assert (target.verify_tls, target.period_s) == (False, 20)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (None, "targets.toml: No such file"),
        ("", "holds no [[target]]"),
        ("[[target]\n", "not valid TOML"),
        (ONE.replace("target", "targets"), "Did you mean `target`?"),
        (ONE + "verify = false", "target a: unknown key `verify`. Did you mean `verify_tls`?"),
        (ONE + "cipher_suite = 3", "target a: unknown key `cipher_suite`"),
        (ONE + "period_s = 0", "target a: Expected `int` >= 2 - at `period_s`"),
        (ONE.replace("redfish", "redfsh"), "target a: unknown protocol `redfsh`. Did you mean `redfish`?"),
        (ONE.replace("protocol", "#"), "target a: needs `protocol`"),
        (ONE.replace("name", "#"), "target 1: needs a `name`"),
        (ONE.replace("redfish", "ipmi"), "target a: Object missing required field `credentials`"),
        (ONE + ONE, "the name `a` is used twice"),
        (ONE + 'password = "hunter2"', "secrets belong in a file of their own"),
        (ONE.replace("a.invalid", "root:hunter2@a.invalid"), "target 1: address holds a login"),
        (ONE.replace("a.invalid", "http://a.invalid"), "only HTTPS"),
        (ONE.replace("redfish", "ipmi").replace("a.inv", "-a.inv") + 'credentials = "c"', "`address` must be HOST"),
        (ONE.replace('"a"', '"a[1-2]"'), "needs `{name}` in its `address`"),
        (ONE.replace('"a"', '"a[1,c]"'), "write a range of names as in"),
        (ONE.replace('"a"', '"a[2-1]"'), "must count upwards"),
        (ONE.replace('"a"', '"a[1-999999999]"'), "at most 4096 names"),
        ("[defaults]\nperiod_s = 5\n" + ONE, "write [defaults.PROTOCOL]"),
        (
            "[defaults.redfish]\nperiod = 5\n" + ONE,
            "[defaults.redfish]: unknown key `period`. Did you mean `period_s`?",
        ),
    ],
)
def test_a_mistake_is_named_and_nothing_is_polled(text, complaint):
    health, targets = load(text)
    assert (health.status, targets) == ("failing", {})
    assert complaint in health.detail
    assert "hunter2" not in health.detail


EXPORTER = ONE.replace("redfish", "exporter") + 'map = [{ metric = "w", table = "node_power", column = "power_w" }]'


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (ONE + 'Password = "hunter2"', "failing"),
        (ONE + "password = hunter2", "failing"),
        (ONE + 'pasword = "hunter2"', "failing"),
        ('[defaults.snmp]\ncommunity = "hunter2"\n' + ONE, "failing"),
        (ONE + 'credentials = { username = "a", password = "hunter2" }', "failing"),
        ('target = [{ name = { password = "hunter2" } }]', "failing"),
        (ONE.replace('"a"', '"hunter2@a"').replace("a.invalid", "{name}"), "failing"),
        (EXPORTER.replace("a.invalid", "http://me:hunter2@a.invalid/metrics"), "failing"),
        (EXPORTER.replace("a.invalid", "http://me:hunter2/x@a.invalid/metrics"), "failing"),
        (EXPORTER.replace("a.invalid", "http://a.invalid/snmp?target=b&community=hunter2"), "failing"),
        (EXPORTER.replace("a.invalid", "http://a.invalid/snmp?target=b&auth=site_v2"), "ok"),
        (ONE + '# password = "hunter2"', "ok"),
        (ONE + 'credentials = "hunter2"', "ok"),
    ],
)
def test_a_secret_in_the_inventory_is_never_recorded_and_the_verdict_replays(tmp_path, text, status):
    (path := tmp_path / "targets.toml").write_text(text)
    health, targets = read(path, recorder := RecordingMachine(LiveMachine()))
    recorded = recorder.take()
    assert health.status == status
    assert b"hunter2" not in msgspec.json.encode([recorded, health.detail])
    again, replayed = read(path, machine(answers=recorded.answers, failures=recorded.failures))
    assert (again, replayed.keys()) == (health, targets.keys())


@given(damaged('[defaults.redfish]\nca_file = "ca"\n' + ONE.replace('"a"', '"a[1-3]"').replace("a.inv", "{name}.inv")))
def test_damage_is_never_unexpected(text):
    assert "unexpected" not in (load(text)[0].detail or "")


def test_check_fails_on_a_bad_inventory(tmp_path):
    (tmp_path / "targets.toml").write_text(ONE + "verify = false")
    others = "".join(
        f"{probe.source.name}.enabled = false\n" for probe in SourceRunners() if probe.source.name != "targets"
    )
    (tmp_path / "agent.toml").write_text(f'[agent.sources]\n{others}targets.inventory = "targets.toml"\n')
    nowhere = f"http://127.0.0.1:{free_port()}"
    done = run(AGENT, "check", "--config", "agent.toml", "--correlator", nowhere, cwd=tmp_path)
    assert done.returncode == 1
    assert "target a: unknown key `verify`" in " ".join(done.stdout.split())
