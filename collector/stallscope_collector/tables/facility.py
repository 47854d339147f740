"""The tables of power and cooling. In them `node` is the host that polls, and `target` is the polled device."""

from typing import Any

from stallscope_collector.schema import Row, label, measure, state, total


def _target() -> Any:
    return label("The device, as the inventory names it.")


def _host() -> Any:
    return label("The node that the target belongs to, if it is a BMC.")


def _status() -> Any:
    return state(
        "The device's own verdict: `ok`, `warning`, `critical`, `absent` or `unknown`.",
        "critical",
        "warning",
        "absent",
        "unknown",
        "ok",
    )


def _watts(meaning: str) -> Any:
    return measure(meaning, most=10**8)


def _milliamps(meaning: str) -> Any:
    return measure(meaning, most=10**7)


def _temperature(meaning: str) -> Any:
    return measure(f"{meaning}, in tenths of a degree.", least=-400, most=1500)


class NodePower(Row, table="node_power"):
    """Each server's BMC, at each poll. A missing row means that the BMC did not answer, not that power was lost."""

    target: str | None = _target()
    host: str | None = _host()
    power_w: int | None = measure("The whole server's draw. Null if the BMC cannot measure it.", least=1, most=10**6)
    inlet_deci_c: int | None = _temperature("Room air entering the server")
    redundant: int | None = measure("1 while its supplies are redundant, 0 when that is degraded or lost.", most=1)


class PowerSupply(Row, table="power_supply"):
    """Each supply of a server or power shelf."""

    target: str | None = _target()
    host: str | None = _host()
    supply: str | None = label("Its name on the target.")
    status: str | None = _status()
    input_w: int | None = _watts("Drawn. Never add it to `node_power`.")
    output_w: int | None = _watts("Delivered. Some vendors repeat the total on every supply.")
    capacity_w: int | None = _watts("The most that it can deliver.")
    input_v: int | None = measure("Line voltage.", most=1500)


class Fan(Row, table="fan"):
    """Each fan of a server or other target. It reports either its speed or a share of its top speed."""

    target: str | None = _target()
    host: str | None = _host()
    fan: str | None = label("Its name on the target.")
    status: str | None = _status()
    speed_rpm: int | None = measure("Speed.", most=10**5)
    speed_pct: int | None = measure("Share of its top speed.", most=100)


class Drive(Row, table="drive"):
    """Each drive of a server, as its BMC reports it."""

    target: str | None = _target()
    host: str | None = _host()
    drive: str | None = label("Its name on the target.")
    status: str | None = _status()


class Circuit(Row, table="circuit"):
    """Each metered part of a PDU, power shelf or UPS. Kinds contain each other, so add up only one kind."""

    target: str | None = _target()
    kind: str | None = label("`feed` for a whole input, `phase` for one of its lines, `breaker` or `outlet`.")
    circuit: str | None = label("Its name, which is unique within the target and kind.")
    status: str | None = _status()
    power_w: int | None = _watts("Active power.")
    current_ma: int | None = _milliamps("Current.")
    voltage_v: int | None = measure("Voltage.", most=10**5)
    rated_ma: int | None = _milliamps("The current that it is built for.")
    warning_ma: int | None = _milliamps("The current at which the device warns.")
    critical_ma: int | None = _milliamps("The current that the device calls an overload.")
    rated_w: int | None = _watts("The power that it is built for.")
    warning_w: int | None = _watts("The power at which the device warns.")
    critical_w: int | None = _watts("The power that the device calls an overload.")
    tripped: int | None = measure("1 if its breaker is open or its fuse has blown.", most=1)


class Environment(Row, table="environment"):
    """Each probe of the air in a rack or room."""

    target: str | None = _target()
    sensor: str | None = label("Its name on the target.")
    status: str | None = _status()
    temperature_deci_c: int | None = _temperature("Air temperature")
    humidity_pct: int | None = measure("Relative humidity.", most=100)
    airflow_m3_per_h: int | None = measure("Air moved.", most=10**7)


class Ups(Row, table="ups"):
    """Each UPS. Its output lines are in `circuit`."""

    target: str | None = _target()
    supplied_by: str | None = state(
        "`mains`, `battery`, `bypass`, `none` or `other`.", "none", "battery", "bypass", "other", "mains"
    )
    battery: str | None = state("`ok`, `low`, `depleted` or `unknown`.", "depleted", "low", "unknown", "ok")
    on_battery_s: int | None = measure("How long it has been on battery.", most=10**7)
    runtime_s: int | None = measure("How long the battery would last at this load.", most=10**7)
    charge_pct: int | None = measure("Charge left.", most=100)
    battery_deci_c: int | None = _temperature("Battery temperature")
    power_w: int | None = _watts("Output of all lines together.")
    rated_w: int | None = _watts("The output that it is built for.")
    load_pct: int | None = measure("Load of its busiest line.", most=200)
    input_faults_total: int | None = total("Times that its input went bad. It catches dips between polls.")


class Cooling(Row, table="cooling"):
    """Each coolant loop of a CDU or chiller."""

    target: str | None = _target()
    loop: str | None = label("Its name on the target.")
    side: str | None = label("`primary` towards the building, `secondary` towards the racks.")
    status: str | None = _status()
    supply_deci_c: int | None = _temperature("Cold coolant")
    return_deci_c: int | None = _temperature("Warm coolant")
    flow_ml_per_min: int | None = measure("Flow.", most=10**9)
    supply_kpa: int | None = measure("Supply pressure.", most=10**4)
    differential_kpa: int | None = measure("Between supply and return.", least=-(10**4), most=10**4)
    heat_removed_w: int | None = _watts("Heat carried away.")


class LeakDetector(Row, table="leak_detector"):
    """Each leak detector of a server, rack or CDU. Any `status` but `ok` means that a leak is not ruled out."""

    target: str | None = _target()
    host: str | None = _host()
    detector: str | None = label("Its name on the target.")
    status: str | None = _status()
    leak: int | None = measure("1 if it reports a leak, 0 if it reports none.", most=1)


ROWS = (NodePower, PowerSupply, Fan, Drive, Circuit, Environment, Ups, Cooling, LeakDetector)
