"""GPU clocks, power and temperature, and the load on each rack's power feeds."""

import numpy as np

from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, NODES_PER_RACK, Array
from stallscope_correlator.simulation.gpu_models import H200
from stallscope_correlator.simulation.physics import Moment, RandomDrift
from stallscope_correlator.simulation.plan import Plan

LOWEST_MHZ = 345
REST_OF_NODE_W = 2000
POWER_LAW = 2.4
"""Power above idle grows with this power of the clock, because the voltage rises too."""
DRIVER_SLOWS_C, HARDWARE_SLOWS_C = 86, 89
DIE_K_PER_W, AIR_K_PER_W, PLATE_K_PER_W, COOLANT_K_PER_W = 0.022, 0.046, 0.006, 0.010
"""Thermal resistances of an H200. Another model's cooler is sized to give the same temperature at its own limit."""
SINK_LAG_S, ROOM_LAG_S = 20, 15
ROOM_C, COOLANT_C = 23.0, 30.0
CLOCK_SETTING, POWER_CAP, HARDWARE_SLOWDOWN, DRIVER_HEAT, HARDWARE_HEAT, BRAKE = 0x2, 0x4, 0x8, 0x20, 0x40, 0x80


class GpuModel:
    def __init__(self, plan: Plan) -> None:
        random, self._cluster, self._placement = plan.random("silicon"), plan.cluster, plan.placement
        self._model = model = plan.cluster.gpu_specification
        gpus, racks = len(plan.cluster.gpu_node), len(plan.cluster.names["rack"])
        self._gpu_rack = plan.cluster.node_rack[plan.cluster.gpu_node]
        self._cooler = H200.limit_w / model.limit_w
        scale = (model.limit_w - model.idle_w) / (H200.limit_w - H200.idle_w)
        self._dynamic_w = scale * plan.placement.gpu["dynamic_w"] * random.normal(1, 0.025, gpus)
        self._idle_w = model.idle_w * random.normal(1, 0.02, gpus)
        self._mounting = random.normal(1, 0.05, gpus)
        self._room = RandomDrift(random, racks, 600)
        self._inlet_c = np.full(plan.cluster.nodes, ROOM_C)
        self._sink_c = np.full(gpus, 40.0)
        self._rack_limit_w = np.full(racks, float(model.limit_w))
        self._load = np.full(gpus, 0.9)
        job_w = scale * plan.placement.gpu["dynamic_w"]
        self._usual_clocks = [
            np.minimum(self._clock_at(model.limit_w, watts), 1)
            for watts in (job_w * plan.placement.gpu["phase_power"], job_w)
        ]

    def set_clocks(self, now: Moment) -> None:
        """The power governor sees bursts as well as the mean, so a GPU that waits half the time may still be capped."""
        in_phase = now["in_phase"][self._placement.gpu_job]
        self._demand_w = self._dynamic_w * np.where(in_phase, self._placement.gpu["phase_power"], 1)
        limit_w = np.minimum(self._model.limit_w * (1 - now["lowered_limit"]), self._rack_limit_w[self._gpu_rack])
        capped = self._clock_at(limit_w, self._demand_w * np.where(self._load > 0.02, 0.5 + 0.5 * self._load, 0.01))
        coolable_w = (DRIVER_SLOWS_C - self._sink_c) / (DIE_K_PER_W * self._cooler)
        cooled = self._clock_at(coolable_w, self._demand_w * np.maximum(self._load, 1e-4))
        allowed = 1 - np.maximum(now["brake"], now["lowered_clock"])
        clock = np.minimum(np.minimum(capped, cooled), allowed)
        now["clock"] = np.maximum(clock, LOWEST_MHZ / self._model.top_mhz)
        now["usual_clock"] = np.where(in_phase, *self._usual_clocks)
        now["limit_w"] = limit_w
        now["reasons"] = POWER_CAP * (capped == clock) + DRIVER_HEAT * (cooled == clock)
        now["reasons"] += (BRAKE + HARDWARE_SLOWDOWN) * (now["brake"] > 0) + CLOCK_SETTING * (now["lowered_clock"] > 0)

    def draw_power(self, now: Moment) -> None:
        self._load += 0.6 * (now["mean_load"] - self._load)
        watts = self._idle_w + self._demand_w * now["load"] ** 1.15 * now["clock"] ** POWER_LAW
        now["power_w"] = np.where(now["has_process"], np.minimum(watts, now["limit_w"]), self._model.free_w)
        self._heat(now)
        self._feed(now)

    def _clock_at(self, watts: Array | float, dynamic_w: Array) -> Array:
        """The share of the highest clock at which a load draws so much."""
        return np.asarray((np.maximum(watts - self._model.idle_w, 1) / dynamic_w) ** (1 / POWER_LAW))

    def _heat(self, now: Moment) -> None:
        cluster, watts = self._cluster, now["power_w"] * self._cooler
        air_c = ROOM_C + 0.8 * self._room.step()[cluster.node_rack] + now["hot_air"]
        now["inlet_c"] = self._inlet_c = self._inlet_c + (air_c - self._inlet_c) / ROOM_LAG_S
        liquid_k_per_w = PLATE_K_PER_W + COOLANT_K_PER_W / (1 - now["lost_flow"])
        cold_c = COOLANT_C if cluster.liquid_cooled else now["inlet_c"][cluster.gpu_node]
        k_per_w = liquid_k_per_w[cluster.gpu_node] if cluster.liquid_cooled else AIR_K_PER_W
        settled_c = cold_c + (k_per_w * self._mounting + now["heat_sink"]) * watts
        self._sink_c += (settled_c - self._sink_c) / SINK_LAG_S
        now["temperature_c"] = self._sink_c + DIE_K_PER_W * watts

    def _feed(self, now: Moment) -> None:
        """A rack draws half from each feed. A power manager lowers its GPUs' limits while either is overloaded."""
        now["node_w"] = REST_OF_NODE_W + np.bincount(self._cluster.gpu_node, now["power_w"])
        rack_w = np.bincount(self._cluster.node_rack, now["node_w"])
        now["feed_w"] = np.repeat(rack_w / 2, 2) + now["feed_rivals"] * self._cluster.feed_rated_w
        spare_w = self._cluster.feed_rated_w - np.maximum(now["feed_w"][::2], now["feed_w"][1::2])
        raised = self._rack_limit_w + spare_w / (NODES_PER_RACK * GPUS_PER_NODE)
        self._rack_limit_w = np.minimum(np.maximum(raised, self._model.lowest_limit_w), self._model.limit_w)
