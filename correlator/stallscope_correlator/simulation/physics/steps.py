"""Training steps. Each rank gets its input, computes, and waits in a collective for the slowest and for the network."""

import numpy as np

from stallscope_correlator.simulation.cluster import Array
from stallscope_correlator.simulation.physics import FOREVER_S, Moment, RandomDrift
from stallscope_correlator.simulation.physics.demand import Demand
from stallscope_correlator.simulation.plan import Plan


class Steps:
    def __init__(self, plan: Plan) -> None:
        placement = self._placement = plan.placement
        self._random, self._link_efficiency = plan.random("steps"), plan.cluster.link_efficiency
        jobs, gpus, stages = len(placement.shapes), len(placement.gpu_job), placement.gpu["stages"]
        errors_s = plan.clock_errors_s[plan.cluster.gpu_node]
        stage = placement.gpu_rank * stages // placement.job_gpus[placement.gpu_job]
        stage_delay_s = stage / stages * placement.gpu["bubble"] * placement.gpu["step_s"]
        self._lag_s = errors_s - np.rint(errors_s) + stage_delay_s
        self._stage_work = 1 + placement.gpu["stage_skew"] * stage / np.maximum(stages - 1, 1)
        self._position, self._unsaved_s = self._random.random(jobs), np.zeros(jobs)
        self._draw, self._tail_draw = self._random.random((2, gpus))
        self._drift, self._mix = RandomDrift(self._random, jobs, 30), RandomDrift(self._random, jobs, 2)
        self._demand = Demand(plan)
        self._in_phase, self._blocked = np.zeros((2, jobs), dtype=bool)

    def set_phase(self, now: Moment) -> None:
        """Phases follow the clock, but a job that cannot finish its step stays in its phase."""
        now["in_phase"] = self._in_phase = np.where(self._blocked, self._in_phase, now["phase_due"])

    def advance(self, now: Moment) -> None:
        placement, gpu = self._placement, self._placement.gpu
        failed = now["lost_gpu"] + now["uncorrectable"] + now["firmware_timeout"] + now["stuck"] + now["exited"]
        is_stuck = self._blocked | (placement.highest(failed + now["deadlock"]) > 0)
        self._save(now, is_stuck)
        active = now["working"] & ~now["saving"] & (placement.mean(now["asleep"]) < 1)
        drag = 1 + now["drag"] + now["correctable"]
        slowness = drag * (gpu["memory_bound"] + (1 - gpu["memory_bound"]) * now["usual_clock"] / now["clock"])
        stepping = active & placement.job["synchronous"]
        finished = (now["phase_left"] + is_stuck)[placement.gpu_job] < gpu["phase_tail"] * self._tail_draw
        self._step(now, slowness, failed, stepping, finished)
        serving = (active & ~stepping)[placement.gpu_job] & (failed == 0)
        asked = np.maximum(self._demand.step() * (0.9 + 0.2 * self._draw), 0)
        served = np.minimum(np.minimum(asked, 1) * slowness, 1) * serving
        now["computing"] += served
        now["pace"] += placement.mean(served / slowness)
        now["waiting"] += now["saving"][placement.gpu_job] & ~gpu["sharded"] & (placement.gpu_rank > 0)
        now["has_process"] = now["running"][placement.gpu_job] & (now["exited"] == 0)
        now["work"] = now["computing"] / slowness * now["usual_clock"]
        now["load"], now["mean_load"] = now["computing"] / drag, (now["mean_load"] + served) / drag
        now["kernel_mix"] = self._mix.step()

    def _save(self, now: Moment, is_stuck: Array) -> None:
        """A job that cannot finish its step never gets to its checkpoint."""
        job = self._placement.job
        awake = self._placement.mean(now["asleep"]) < 1
        begins = now["checkpoint_due"] & ~is_stuck & awake & (self._unsaved_s <= 0)
        begun = np.where(begins, job["checkpoint_s"], self._unsaved_s)
        now["unsaved_s"] = begun * now["running"]
        now["saving"] = now["unsaved_s"] > 0
        self._unsaved_s = now["unsaved_s"] - now["write_speed"][job["mount"]]

    def _shares(self, now: Moment) -> Array:
        """Each rank's share of the work. Imbalance moves work about, and adds none."""
        placement = self._placement
        uneven = (now["uneven_work"] + placement.gpu["unevenness"]) * self._draw**3
        shares = self._stage_work + now["extra_work"] + uneven
        return np.asarray(
            shares * ((1 + 0.01 * self._drift.step()) / (placement.mean(shares) + 1e-9))[placement.gpu_job]
        )

    def _step(self, now: Moment, slowness: Array, failed: Array, stepping: Array, finished: Array) -> None:
        """Times are in units of the job's `step_s`. A rank that has finished its phase holds nobody up."""
        placement, job, gpu, of_job = self._placement, self._placement.job, self._placement.gpu, self._placement.gpu_job
        exchange = job["exchange"] * np.where(now["in_phase"], job["phase_exchange"], 1)
        wire = exchange * placement.highest(1 / now["send_speed"])
        exposed = wire - job["hidden"] * exchange
        nvlink = job["nvlink"] * (1 + placement.highest(now["nvlinks_down"])) * (placement.job_gpus > 1)
        collective = exposed + nvlink + job["bubble"] + FOREVER_S * placement.highest(now["deadlock"])
        compute, cpu_share = self._shares(now) * slowness, now["cpu_share"][placement.gpu_allocation]
        host_work = np.where(now["in_phase"], job["phase_host_work"], job["host_work"])[of_job] / cpu_share
        delays = gpu["copy"] / (1 - now["lost_lanes"]) + now["pause"] + now["far_memory"] + FOREVER_S * failed
        with_input = np.maximum(compute, gpu["launch"] / cpu_share) + host_work + delays
        ready = np.maximum(with_input, now["input_time"][placement.gpu_allocation] - collective[of_job]) * ~finished
        step = np.maximum(placement.highest(ready) + collective, 1e-3)

        length, seconds, running = step[of_job], (step * job["step_s"])[of_job], stepping[of_job] & ~finished
        second = _Second(self._position[of_job] - self._lag_s / seconds, seconds, running)
        idle, done = second.before((ready - compute) / length), second.before(ready / length)
        now["computing"], now["waiting"] = np.maximum(done - idle, 0), running - done
        now["on_host"] = second.before(host_work / length)
        now["mean_load"] = compute / length * running
        now["sending"] = running - second.before(1 - (wire / step)[of_job])
        now["gpu_sent"] = now["sending"] * (self._link_efficiency * exchange / np.maximum(wire, 1e-9))[of_job]
        now["pace"], self._blocked = stepping / step, stepping & (step > FOREVER_S / 1000)
        now["network_wait"] = exposed * now["pace"]
        now["input_wait"] = (step - collective - placement.highest(with_input * ~finished)) * now["pace"]
        steps, self._position = np.divmod(self._position + now["pace"] / job["step_s"], 1)
        fresh = self._random.random(len(of_job))
        self._draw = np.where(((steps > 0) | ~stepping)[of_job], fresh, self._draw)
        self._tail_draw = np.where(now["in_phase"][of_job], self._tail_draw, fresh)


class _Second:
    """The part of each rank's steps that falls into one second. Long steps make the counters swing."""

    def __init__(self, position: Array, step_s: Array, stepping: Array) -> None:
        first, last = np.floor(position), np.floor(position + 1 / step_s)
        self._whole, self._from, self._to = last - first, position - first, position + 1 / step_s - last
        self._scale = step_s * stepping

    def before(self, point: Array) -> Array:
        """The time spent between the start of a step and this share of it."""
        covered = self._whole * point + np.minimum(self._to, point) - np.minimum(self._from, point)
        return np.asarray(covered * self._scale)
