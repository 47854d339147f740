"""Constructed answers over time, and mistakes in profiles and inventories."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stallscope_collector.machine.recording import Failure
from tests.support import walks
from tests.support.damage import JUNK, damaged
from tests.support.inventory import ManagementHost

TARGET = '[[target]]\nname = "d"\nprotocol = "snmp"\naddress = "127.0.0.1"\ncredentials = "secret"\n'
PROFILE = 'base = "1.3.6.1.4.1.32473"\n[[rows]]\ntable = "environment"\ncolumns.temperature_deci_c = { oid = "1.1" }\n'
IN_ERRORS, DISCONTINUITY = "1.3.6.1.2.1.2.2.1.14.1", "1.3.6.1.2.1.31.1.1.1.19.1"
PDUS = {name: getattr(walks, name.upper()) for name in ("apc", "raritan", "servertech", "vertiv", "eaton", "ups")}


class Device(ManagementHost):
    def __init__(self, profile, keys="", files=()):
        super().__init__(f'{TARGET}profile = "{profile}"\n{keys}')
        self._profile = profile
        self.files = dict(files)

    def poll(self, values, walked=None, after_s=10, **inputs):
        answers = {"d readings": values} | dict.fromkeys(["d ports", f"d survey {self._profile}"], walked or values)
        return self.tick(self.files, after_s=after_s, answers={"snmp": answers}, **inputs)

    def ports(self, *names):
        return [tuple(row.get(name) for name in names) for row in self.table("switch_port")]


def own(profile):
    return Device("own", 'profiles = "own"', {"/own/own.toml": profile}).poll(walks.UNKNOWN)


def test_a_port_gives_increases_by_the_switchs_clock():
    assert Device("switch").poll(walks.switch(1)).poll(walks.switch(2, uptime=2450)).table("switch_port") == [
        {"switch": "d", "port": "swp1", "description": "gpu1", "up": 1, "rate_mbit_per_s": 400_000, "interval_ms": 9500}
        | {"rx_kib": 2**24, "tx_kib": 2, "rx_packets": 7, "tx_packets": 3}
        | {"discards": 11, "discards_total": 22, "link_errors": 22, "link_errors_total": 44}
    ]


@pytest.mark.parametrize(("before", "errors"), [(2**32 - 3, 27), (1000, None)], ids=["wrapped", "cleared"])
def test_a_32_bit_counter_that_falls(before, errors):
    device = Device("switch").poll(walks.switch(1) | {IN_ERRORS: before}).poll(walks.switch(2))
    assert device.ports("link_errors", "discards") == [(errors, 11)]


def test_a_discontinuity_costs_that_port_one_interval():
    device = Device("switch").poll(walks.switch(1, ports=(1, 2)))
    assert device.poll(walks.switch(2, ports=(1, 2)) | {DISCONTINUITY: 9}).ports("tx_kib") == [(None,), (2,)]
    assert device.poll(walks.switch(3, ports=(1, 2)) | {DISCONTINUITY: 9}).ports("tx_kib") == [(2,), (2,)]


def test_after_a_restart_the_ports_are_listed_again():
    device = Device("switch").poll(walks.switch(1)).poll(walks.switch(5, uptime=10, ports=(7,)))
    assert "restarted" in device.health("snmp/d").detail
    assert device.poll(walks.switch(6, uptime=1010, ports=(7,))).ports("port", "tx_kib") == [("swp7", None)]


def test_a_switch_without_64_bit_counters_says_so():
    narrow = [{oid: value for oid, value in walks.switch(n).items() if ".31." not in oid} for n in (1, 2)]
    device = Device("switch").poll(narrow[0]).poll(narrow[1])
    assert device.ports("port", "rx_kib", "discards") == [("1", None, 11)]
    assert "no 64-bit counters" in device.health("snmp/d").detail


def test_readings_follow_at_once_and_settings_at_the_next_walk():
    changed = walks.APC | walks.walk("1.3.6.1.4.1.318.1.1.26", "4.3.1.5.1=13")
    rerated = changed | walks.walk("1.3.6.1.4.1.318.1.1.26", "4.2.1.9.1=20")
    readings = {oid: value for oid, value in changed.items() if ".4.2.1.9." not in oid}
    device = Device("apc").poll(walks.APC)
    assert [device.poll(readings, rerated).table("circuit")[0][name] for name in ("power_w", "rated_ma")] == [
        130,
        16_000,
    ]
    assert device.poll(readings, rerated, after_s=600).table("circuit")[0]["rated_ma"] == 20_000


def test_old_readings_are_not_repeated():
    device = Device("apc").poll(walks.APC)
    assert device.poll({}, failures={"snmp": {"d readings": Failure(110, "no answer")}}).table("circuit") == []
    assert device.poll({}).table("circuit") == []


@settings(derandomize=True, max_examples=120, deadline=None)
@given(st.sampled_from([*PDUS, "switch"]), JUNK | st.integers(-(2**63), 2**64), st.data())
def test_a_damaged_value_costs_no_other_table_row(name, junk, data):
    values = PDUS.get(name) or walks.switch(1, ports=(1, 2))
    oid = data.draw(st.sampled_from(sorted(values.keys() - {walks.UPTIME})))
    sound, hurt = (
        [row for row in Device(name).poll(each).rows if row.table != "source_health"]
        for each in (values, values | {oid: junk})
    )
    assert hurt
    assert sum(row not in hurt for row in sound) <= 2  # A rating, a scale or a name may concern two rows.


def test_text_in_place_of_a_number_is_counted():
    device = Device("eaton").poll(walks.EATON | walks.walk("1.3.6.1.4.1.534.6.6.7", "3.3.1.4.0.1.1=n/a"))
    assert device.column("circuit", "current_ma") == [None, None, 0]
    assert [row["dropped_values"] for row in device.table("source_health") if row["source"] == "snmp/d"] == [1]


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("environment", "enviroment", "Did you mean `environment`?"),
        ("environment", "circuit", "needs a `kind`"),
        ("temperature_deci_c", "temperature", "Did you mean `temperature_deci_c`?"),
        ("temperature_deci_c", "status", "needs `states`"),
        ('"1.1"', '"MY-MIB::temp"', "`MY-MIB::temp` is not an OID"),
        ('"1.1"', '"1.1", scael = 2', "scael"),
        ('"1.1"', '"1.1", when = { oid = "2" }', "either `among` or `bits`"),
        ("1.3.6.1.4.1.32473", "32473", "a whole OID"),
    ],
)
def test_a_mistake_in_a_profile_is_explained(old, new, advice):
    detail = own(PROFILE.replace(old, new)).health("snmp/d").detail
    assert detail.startswith("/own/own.toml")
    assert advice in detail


@settings(derandomize=True, max_examples=100, deadline=None)
@given(damaged(PROFILE))
def test_a_damaged_profile_is_never_unexpected(profile):
    assert "unexpected" not in (own(profile).health("snmp/d").detail or "")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (TARGET.replace("127.0.0.1", "udp://pdu:161"), "HOST or HOST:PORT"),
        (TARGET.replace('credentials = "secret"', ""), "credentials"),
        (TARGET + 'auth_protocol = "sha265"', "Did you mean `sha256`?"),
    ],
)
def test_a_mistake_in_a_target_is_explained(text, advice):
    assert advice in ManagementHost(text).health("targets").detail


def test_a_sentry4_branch_is_tripped_with_the_protector_that_it_names():
    branches = " ".join(f"7.3.1.3.1.1.{n}=0 7.2.1.21.1.1.{n}={name}" for n, name in enumerate(["AA1", "AA1", "AA2"], 1))
    protectors = "6.2.1.2.1.1.1=AA1 6.3.1.1.1.1.1=13 6.2.1.2.1.1.2=AA2 6.3.1.1.1.1.2=0"
    pdu = Device("servertech").poll(walks.walk("1.3.6.1.4.1.1718.4.1", f"{branches} {protectors}"))
    assert pdu.column("circuit", "tripped") == [1, 1, 0]
