"""Training steps. Each rank gets its input, computes, and waits in a collective for the slowest and for the wire."""

import numpy as np

from stallscope_correlator.simulation.cluster import Array
from stallscope_correlator.simulation.physics import FOR_EVER_S, Moment, RandomDrift
from stallscope_correlator.simulation.physics.gpu import LIMIT_W, clock_at
from stallscope_correlator.simulation.plan import Plan

WIRE_EFFICIENCY = 0.9


class Steps:
    def __init__(self, plan: Plan) -> None:
        seating = self._seating = plan.seating
        self._random = plan.random("steps")
        jobs, gpus = len(seating.shapes), len(seating.gpu_job)
        self._usual_clock = np.minimum(clock_at(LIMIT_W, seating.gpu["dynamic_w"]), 1)
        errors_s = plan.clock_errors_s[plan.cluster.gpu_node]
        self._looks_early_s = errors_s - np.rint(errors_s)
        self._leads = np.zeros(gpus, dtype=bool)
        self._leads[seating.seat_gpu[seating.seat_leads]] = True
        self._phase, self._unsaved_s = self._random.random(jobs), np.zeros(jobs)
        self._luck = self._random.random(gpus)
        self._drift, self._demand = RandomDrift(self._random, jobs, 30), RandomDrift(self._random, jobs, 40)

    def advance(self, now: Moment) -> None:
        seating, gpu = self._seating, self._seating.gpu
        failed = now["lost_gpu"] + now["uncorrectable"] + now["firmware_timeout"] + now["stuck"]
        self._save(now, is_stuck=seating.highest(failed + now["deadlock"]) > 0)
        active = now["working"] & ~now["saving"] & (seating.mean(now["asleep"]) < 1)
        slowness = gpu["memory_bound"] + (1 - gpu["memory_bound"]) * self._usual_clock / now["clock"]
        slowness *= 1 + now["drag"] + now["correctable"]
        stepping = active & seating.job["synchronous"]
        self._step(now, slowness, failed, stepping)
        serving = (active & ~stepping)[seating.gpu_job] & (failed == 0)
        served = np.minimum(self._asked() * slowness, 1) * serving
        now["computing"] += served
        now["pace"] += seating.mean(served / slowness)
        waits_for_writer = now["saving"][seating.gpu_job] & ~gpu["sharded"] & ~self._leads
        now["waiting"] += waits_for_writer
        now["held"] = now["running"][seating.gpu_job]
        effort = np.where(now["evaluating"], seating.job["evaluation_load"], 1)[seating.gpu_job]
        now["work"] = now["computing"] * effort / slowness * self._usual_clock
        intensity = effort / (1 + now["drag"] + now["correctable"])
        now["load"], now["mean_load"] = now["computing"] * intensity, (now["mean_load"] + served) * intensity

    def _save(self, now: Moment, is_stuck: Array) -> None:
        """A job that cannot finish its step never gets to its checkpoint."""
        job = self._seating.job
        begins = now["checkpoint_due"] & ~is_stuck & (self._unsaved_s <= 0)
        begun = np.where(begins, job["checkpoint_s"], self._unsaved_s)
        now["unsaved_s"] = begun * now["running"]
        now["saving"] = now["unsaved_s"] > 0
        self._unsaved_s = now["unsaved_s"] - now["write_speed"][job["mount"]]

    def _asked(self) -> Array:
        seating = self._seating
        demand = (seating.job["demand"] + seating.job["demand_swing"] * self._demand.step())[seating.gpu_job]
        return np.asarray(np.minimum(np.maximum(demand * (0.9 + 0.2 * self._luck), 0), 1))

    def _shares(self, now: Moment) -> Array:
        """Each rank's share of the work. Imbalance moves work about, and adds none."""
        seating = self._seating
        shares = 1 + now["extra_work"] + (now["uneven_work"] + seating.gpu["unevenness"]) * self._luck**3
        return np.asarray(shares * ((1 + 0.01 * self._drift.step()) / (seating.mean(shares) + 1e-9))[seating.gpu_job])

    def _step(self, now: Moment, slowness: Array, failed: Array, stepping: Array) -> None:
        """Times are in units of the job's `step_s`."""
        seating, job, gpu, of_job = self._seating, self._seating.job, self._seating.gpu, self._seating.gpu_job
        exchange = job["exchange"] * ~now["evaluating"]
        wire = exchange * seating.highest(1 / now["send_speed"])
        nvlink = job["nvlink"] * (1 + seating.highest(now["nvlinks_down"]))
        collective = wire - job["hidden"] * exchange + nvlink + FOR_EVER_S * seating.highest(now["deadlock"])
        compute = self._shares(now) * slowness
        launched = np.maximum(compute, gpu["launch"] / now["cpu_share"][seating.gpu_seat])
        delays = gpu["copy"] / (1 - now["lost_lanes"]) + now["pause"] + now["far_memory"] + FOR_EVER_S * failed
        ready = np.maximum(launched + delays, (1 / now["available"])[seating.gpu_seat] - collective[of_job])
        step = np.maximum(seating.highest(ready) + collective, 1e-3)

        length, seconds = step[of_job], (step * job["step_s"])[of_job]
        second = _Second(self._phase[of_job] - self._looks_early_s / seconds, seconds, stepping[of_job])
        idle, done = second.before((ready - compute) / length), second.before(ready / length)
        now["computing"], now["waiting"] = np.maximum(done - idle, 0), stepping[of_job] - done
        now["mean_load"] = compute / length * stepping[of_job]
        now["sending"] = stepping[of_job] - second.before(1 - (wire / step)[of_job])
        now["gpu_sent"] = now["sending"] * (WIRE_EFFICIENCY * exchange / np.maximum(wire, 1e-9))[of_job]
        now["pace"] = stepping / step
        steps, self._phase = np.divmod(self._phase + now["pace"] / job["step_s"], 1)
        self._luck = np.where(((steps > 0) | ~stepping)[of_job], self._random.random(len(of_job)), self._luck)


class _Second:
    """The stretch of each rank's steps that falls into one second. Long steps make the counters swing."""

    def __init__(self, phase: Array, step_s: Array, stepping: Array) -> None:
        first, last = np.floor(phase), np.floor(phase + 1 / step_s)
        self._whole, self._from, self._to = last - first, phase - first, phase + 1 / step_s - last
        self._scale = step_s * stepping

    def before(self, point: Array) -> Array:
        """The time spent between the start of a step and this share of it."""
        covered = self._whole * point + np.minimum(self._to, point) - np.minimum(self._from, point)
        return np.asarray(covered * self._scale)
