"""The tables of BMCs, PDUs, air probes and CDUs, which a management host polls."""

import numpy as np

from stallscope_correlator.simulation.cluster import NODES_PER_LOOP, Array
from stallscope_correlator.simulation.physics.gpu import COOLANT_C, REST_OF_NODE_W
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder, Tables

VOLTS = 240
FLOW_ML_PER_MIN_AND_NODE = 9000
JOULES_PER_ML_K = 3.9
HOTTEST_RETURN_C = 82


def tables(builder: RowBuilder) -> Tables:
    names, period_s = builder.cluster.names, builder.cluster.facility_period_s
    yield (
        "node_power",
        builder.rows(
            builder.management(builder.cluster.nodes),
            period_s,
            target=[f"{node}-bmc" for node in names["node"]],
            host=names["node"],
            power_w=builder.noisy(builder["node_w"], 0.01),
            inlet_deci_c=10 * np.rint(builder["inlet_c"]),
            redundant=1,
        ),
    )
    feed_w = builder.noisy(builder["feed_w"], 0.005)
    rated_w = builder.cluster.feed_rated_w
    limits_w = {"rated": rated_w, "warning": 0.9 * rated_w, "critical": rated_w}
    yield (
        "circuit",
        builder.rows(
            builder.management(len(names["feed"])),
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
    air_c = _mean(builder, builder["inlet_c"], builder.cluster.node_rack)
    yield (
        "environment",
        builder.rows(
            builder.management(len(names["rack"])),
            period_s,
            target=names["feed"][::2],
            sensor="inlet",
            status=_status(air_c, 32, 40),
            temperature_deci_c=10 * air_c + 2 * builder.noise(air_c),
            humidity_pct=40,
        ),
    )
    if builder.cluster.liquid_cooled:
        yield from _loops(builder)


def _loops(builder: RowBuilder) -> Tables:
    loop, names = builder.cluster.node_loop, builder.cluster.names["cooling_loop"]
    flowing = 1 - _mean(builder, builder["lost_flow"], loop)
    flow = builder.noisy(FLOW_ML_PER_MIN_AND_NODE * NODES_PER_LOOP * flowing, 0.01)
    heat_w = builder.sum_by(builder["node_w"] - REST_OF_NODE_W, loop, len(names))
    yield (
        "cooling",
        builder.rows(
            builder.management(len(names)),
            builder.cluster.facility_period_s,
            target=names,
            loop="secondary",
            side="secondary",
            status=_status(1 - flowing, 0.5, 0.95),
            supply_deci_c=10 * COOLANT_C + 2 * builder.noise(flow),
            return_deci_c=10 * np.minimum(COOLANT_C + heat_w / (flow / 60 * JOULES_PER_ML_K), HOTTEST_RETURN_C),
            flow_ml_per_min=flow,
            supply_kpa=120 + 150 * flowing**2,
            differential_kpa=150 * flowing**2,
            heat_removed_w=heat_w,
        ),
    )


def _mean(builder: RowBuilder, by_node: Array, node_part: Array) -> Array:
    return np.asarray(builder.sum_by(by_node, node_part, node_part[-1] + 1) / np.bincount(node_part))


def _status(values: Array, warning: float, critical: float) -> tuple[list[str], Array]:
    return ["ok", "warning", "critical"], np.digitize(values, [warning, critical])
