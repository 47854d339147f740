"""Jobs that wait for something that node-wide counters cannot show. Each function sets up one scenario."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from tests.live.job.slowness import slowed
from tests.live.rig.cgroups import inside, slurm_task
from tests.live.rig.disk import fuse_file
from tests.live.rig.gpu import Gpu
from tests.live.rig.network import LONG_QUEUE, SHORT_QUEUE, star
from tests.support.commands import need, running

NODES = "gpu01", "gpu02", "gpu03"
NODE = NODES[0]
JOB, NEIGHBOUR = "4242", "4243"
POD, NEIGHBOUR_POD = "11111111-1111-1111-1111-111111111111", "22222222-2222-2222-2222-222222222222"
STUCK_RANK = 1
ON_MIG, TIME_SLICED, ALONE_UNDER_MPS, SHARING_MPS = ON_SHARED_GPUS = "5001", "5002", "5003", "5004"


def gloo_rank_stops(scenario):
    """Rank 1's checkpoint becomes a pipe that nobody reads, so it stops in `torch.save`."""
    need("torchrun", "py-spy")
    python, py_spy = Path(shutil.which("torchrun")).resolve().with_name("python"), Path(shutil.which("py-spy"))
    _, *machines = scenario.enter(star(*NODES))
    world = {"MASTER_ADDR": machines[0].address, "MASTER_PORT": "29500", "WORLD_SIZE": str(len(NODES))}
    world |= {"GLOO_SOCKET_IFNAME": "fabric0", "PYTHONWARNINGS": "ignore", "TORCH_CPP_LOG_LEVEL": "ERROR"}
    options = f'[agent.sources.stacks]\nenabled = true\npy_spy = "{shutil.copy(py_spy, scenario.folder)}"\n'
    for rank, (node, machine) in enumerate(zip(NODES, machines, strict=True)):
        (checkpoint := scenario.folder / f"checkpoint{rank}").symlink_to(os.devnull)
        cgroup, environment = slurm_task(scenario.cgroups / node, JOB), os.environ | world | {"RANK": str(rank)}
        arguments = "torch_rank", scenario.gpus(node), checkpoint
        scenario.job(JOB, "hang", cgroup, machine, *arguments, python=python, env=environment)
        scenario.record(node, machine, label=node, options=options)
    scenario.faults.append(_replaced_by_pipe(scenario.folder / f"checkpoint{STUCK_RANK}"))


def nccl_rank_behind(scenario):
    """NCCL is a stand-in here, too."""
    _, *machines = scenario.enter(star(*NODES))
    for rank, (node, machine) in enumerate(zip(NODES, machines, strict=True)):
        arguments = "nccl_rank", scenario.gpus(node), scenario.folder, rank, *(each.address for each in machines)
        scenario.job(JOB, "hang", slurm_task(scenario.cgroups / node, JOB), machine, *arguments)
        scenario.record(node, machine, label=node)
    scenario.faults.append(_existing(scenario.folder / "stuck"))


def object_store_slowed(scenario):
    """The neighbour reads from a healthy store, and always waits for its own preprocessing."""
    _, node, store, healthy_store = scenario.enter(star("node", "store", "healthy"))
    scenario.faults.append(slowed(scenario.server("object_store", store).pid))
    scenario.server("object_store", healthy_store)
    _threaded(scenario, 0, JOB, "storage", node, "http", store.address)
    _threaded(scenario, 1, NEIGHBOUR, "preprocess", node, "preprocess", healthy_store.address)
    scenario.record(NODE, node)


def shared_gpus(scenario):
    """Four jobs read from one slowed store. The neighbour holds a part of three of their GPUs, and does no work."""
    _, node, store = scenario.enter(star("node", "store"))
    scenario.faults.append(slowed(scenario.server("object_store", store).pid))
    placed = *inside(slurm_task(scenario.cgroups, NEIGHBOUR)), *node.enter
    neighbour = scenario.enter(running(*placed, "sleep", "infinity"))
    program = shutil.copy(shutil.which("sleep"), scenario.folder / "nvidia-cuda-mps-server")
    server = scenario.enter(running(*inside(scenario.cgroups / "mps.service"), program, "infinity"))
    mig, time_sliced, alone, sharing = (Gpu.at(scenario.gpus(NODE), index) for index in range(4))
    for gpu in (mig, time_sliced, sharing):
        gpu.idle_pid, gpu.idle_mib = neighbour.pid, 8000
    mig.mig, alone.mps_server_pid, sharing.mps_server_pid = 1, server.pid, server.pid
    for index, job in enumerate(ON_SHARED_GPUS):
        _threaded(scenario, index, job, "storage", node, "http", store.address)
    scenario.record(NODE, node)


def fuse_slowed(scenario):
    _, node = scenario.enter(star("node"))
    (contents := scenario.folder / "contents").write_bytes(bytes(2**20))
    served = scenario.enter(fuse_file(scenario.folder, contents))
    scenario.faults.append(served.slowed())
    _threaded(scenario, 0, JOB, "storage", node, "file", served.data_set)
    scenario.record(NODE, node)


def pod_link_congested(scenario):
    _two_jobs(scenario, SHORT_QUEUE, in_pods=True)


def pod_link_queues(scenario):
    _two_jobs(scenario, LONG_QUEUE, in_pods=True)


def shared_namespace_congested(scenario):
    _two_jobs(scenario, SHORT_QUEUE, in_pods=False)


def _two_jobs(scenario, queue, *, in_pods):
    """The link to one job's peer is shaped. At the same time the neighbour's peer is slow, over a healthy link."""
    router, node, peer, slow_peer, *pods = scenario.enter(star("node", "peer", "slow", *["pod0", "pod1"] * in_pods))
    scenario.server("peer", peer)
    scenario.faults += router.shaped("peer", queue), slowed(scenario.server("peer", slow_peer).pid)
    _threaded(scenario, 0, POD if pods else JOB, "network", pods[0] if pods else node, "peer", peer.address)
    neighbour = NEIGHBOUR_POD if pods else NEIGHBOUR
    _threaded(scenario, 1, neighbour, "slow-peer", pods[1] if pods else node, "peer", slow_peer.address)
    scenario.record(NODE, node, enters_namespaces=in_pods)
    if in_pods:
        scenario.record(NODE, node, label="unprivileged")


def _threaded(scenario, index, job, cause, namespace, *arguments):
    cgroup = slurm_task(scenario.cgroups, job) if job.isdecimal() else scenario.cgroups / f"kubepods/pod{job}/main"
    scenario.job(job, cause, cgroup, namespace, "threaded", scenario.gpus(NODE), index, *arguments)


@contextmanager
def _replaced_by_pipe(link):
    def point_at(target):
        (new := link.with_suffix(".new")).symlink_to(target)
        new.replace(link)

    os.mkfifo(pipe := link.with_suffix(".pipe"))
    point_at(pipe)
    yield
    point_at(os.devnull)
    pipe.read_bytes()


@contextmanager
def _existing(path):
    path.touch()
    yield
    path.unlink()


ALL = (
    *(gloo_rank_stops, nccl_rank_behind, object_store_slowed, shared_gpus, fuse_slowed),
    *(pod_link_congested, pod_link_queues, shared_namespace_congested),
)
