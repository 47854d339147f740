"""Jobs whose GPUs wait, for the sources that read only those."""

from stallscope_collector.machine.live import LiveMachine
from stallscope_collector.sources import SharedState, WaitingJob, Workload
from tests.collector.nodes import JOB, JOB_FOLDER, gpu, process

FILES = process(10, cgroup=f"0::{JOB}") | {f"{JOB_FOLDER}/cgroup.procs": "10\n"}


def card(utilisation=100, sm_active=90, watts=650, **named):
    not_supported = {"error": 3}
    answers = {"nvmlDeviceGetUtilizationRates()": {"gpu": utilisation, "memory": 0}}
    answers |= {"NVML_GPM_METRIC_SM_UTIL": not_supported if sm_active is None else sm_active}
    answers |= {"nvmlDeviceGetPowerUsage()": watts * 1000, "nvmlDeviceGetEnforcedPowerLimit()": 700_000}
    return gpu(10, answers=answers, **named)


BUSY, SLOWED, STOPPED = card(), card(40, 35, 300), card(0, 0, 120)


def seconds(node, cards, files=(), **inputs):
    """Give the node after each tick."""
    return (node.tick(FILES | dict(files), [each], driver="580.1", **inputs) for each in cards)


def sample_live(source_type, pid, machine=None, **options):
    """What the source reads, on this machine, of a process that has waited for a minute."""
    workload = Workload("job", {}, {pid})
    shared = SharedState(options={source_type.name: source_type.Options(**options)}, workloads=[workload])
    shared.waiting_jobs = {60: [WaitingJob(workload, [pid], since=1, waits_now=True, has_worked=True)]}
    return list(source_type(shared).sample(machine or LiveMachine(), 60))
