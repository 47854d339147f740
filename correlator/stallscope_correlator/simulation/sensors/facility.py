"""BMCs, PDUs, air probes and CDUs, as a management host polls them."""

import numpy as np

from stallscope_correlator.simulation.cluster import NODES_PER_LOOP, Array
from stallscope_correlator.simulation.physics.gpu import COOLANT_C, REST_OF_NODE_W
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder, Tables

VOLTS = 240
FLOW_ML_PER_MIN_AND_NODE = 9000
JOULES_PER_ML_K = 3.9
HOTTEST_RETURN_C = 82


def tables(seen: RowBuilder) -> Tables:
    names, period_s = seen.cluster.names, seen.cluster.facility_period_s
    yield (
        "node_power",
        seen.rows(
            seen.management(seen.cluster.nodes),
            period_s,
            target=[f"{node}-bmc" for node in names["node"]],
            host=names["node"],
            power_w=seen.noisy(seen["node_w"], 0.01),
            inlet_deci_c=10 * np.rint(seen["inlet_c"]),
            redundant=1,
        ),
    )
    feed_w = seen.noisy(seen["feed_w"], 0.005)
    rated_w = seen.cluster.feed_rated_w
    limits_w = {"rated": rated_w, "warning": 0.9 * rated_w, "critical": rated_w}
    yield (
        "circuit",
        seen.rows(
            seen.management(len(names["feed"])),
            period_s,
            target=names["feed"],
            kind="feed",
            circuit="1",
            status=_status(feed_w, limits_w["warning"], limits_w["critical"]),
            power_w=feed_w,
            current_ma=1000 * feed_w / VOLTS,
            voltage_v=VOLTS,
            **{f"{name}_w": watts for name, watts in limits_w.items()},
            **{f"{name}_ma": 1000 * watts / VOLTS for name, watts in limits_w.items()},
            tripped=0,
        ),
    )
    air_c = _mean(seen, seen["inlet_c"], seen.cluster.node_rack)
    yield (
        "environment",
        seen.rows(
            seen.management(len(names["rack"])),
            period_s,
            target=names["feed"][::2],
            sensor="inlet",
            status=_status(air_c, 32, 40),
            temperature_deci_c=10 * air_c + 2 * seen.noise(air_c),
            humidity_pct=40,
        ),
    )
    if seen.cluster.liquid_cooled:
        yield from _loops(seen)


def _loops(seen: RowBuilder) -> Tables:
    loop, names = seen.cluster.node_loop, seen.cluster.names["cooling_loop"]
    flowing = 1 - _mean(seen, seen["lost_flow"], loop)
    flow = seen.noisy(FLOW_ML_PER_MIN_AND_NODE * NODES_PER_LOOP * flowing, 0.01)
    heat_w = seen.added(seen["node_w"] - REST_OF_NODE_W, loop, len(names))
    yield (
        "cooling",
        seen.rows(
            seen.management(len(names)),
            seen.cluster.facility_period_s,
            target=names,
            loop="secondary",
            side="secondary",
            status=_status(1 - flowing, 0.5, 0.95),
            supply_deci_c=10 * COOLANT_C + 2 * seen.noise(flow),
            return_deci_c=10 * np.minimum(COOLANT_C + heat_w / (flow / 60 * JOULES_PER_ML_K), HOTTEST_RETURN_C),
            flow_ml_per_min=flow,
            supply_kpa=120 + 150 * flowing**2,
            differential_kpa=150 * flowing**2,
            heat_removed_w=heat_w,
        ),
    )


def _mean(seen: RowBuilder, by_node: Array, node_part: Array) -> Array:
    return np.asarray(seen.added(by_node, node_part, node_part[-1] + 1) / np.bincount(node_part))


def _status(values: Array, warning: float, critical: float) -> tuple[list[str], Array]:
    return ["ok", "warning", "critical"], np.digitize(values, [warning, critical])
