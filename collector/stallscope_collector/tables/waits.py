"""Tables of what a job waits for. They have rows only while the job's GPUs wait."""

from stallscope_collector.schema import Row, increase, interval, label, measure, state

WORKLOAD = "As in `gpu_holder`."


class JobThreads(Row, table="job_threads", every_s=1):
    """A sample of all of a workload's threads, every second while its GPUs wait. Each count is within the sample."""

    workload: str | None = label(WORKLOAD)
    sampled: int | None = measure("Threads that were read. Those that lately waited for storage are always read.")
    waiting_for_storage: int | None = measure("Threads asleep in a block device or any file system.")
    waiting_for_fuse: int | None = measure("Those of them that wait for a FUSE server.")
    waiting_for_memory: int | None = measure("Threads asleep in reclaim or swap.")
    in_io_uring: int | None = measure(
        "Threads asleep in io_uring. The kernel can count that as I/O pressure, even when no storage is involved."
    )
    stopped: int | None = measure("Processes on a GPU that a signal or a debugger has stopped.")
    wait_channel: str | None = state("The kernel function in which most of those that wait for storage sleep.")


class JobTcp(Row, table="job_tcp"):
    """A workload's own TCP connections, every second while its GPUs wait. Those to a `job_endpoint` are left out."""

    workload: str | None = label(WORKLOAD)
    interval_ms: int | None = interval()
    own_namespace: int | None = measure("1 if it has a network namespace to itself, as in a pod.", most=1)
    address: str | None = state("The address from which it has most connections. NCCL calls the node by this.")
    connections: int | None = measure("Connections to other addresses, among the 256 sockets that were active last.")
    sending: int | None = measure("Those with data on its way, at the instant of reading.")
    segments_out: int | None = increase("Segments sent for the first time, on connections in both readings.")
    retransmits: int | None = increase("Segments sent again.")
    sent_kib: int | None = increase("Sent and acknowledged.")
    received_kib: int | None = increase("Received.")
    sending_ms: int | None = increase("Time for which the busiest connection had data on its way.")
    receiver_limited_ms: int | None = increase("The part of `sending_ms` in which the receiver had no room for more.")
    rtt_us: int | None = measure("The median round-trip time of the connections that sent, weighted by their traffic.")
    queueing_us: int | None = measure("The same of each one's round-trip time less its own recent best.")
    rtt_step_us: int | None = measure("How exact `rtt_us` is: 1, or 10,000 in a namespace that cannot be entered.")


class JobEndpoint(Row, table="job_endpoint"):
    """Each object store or other HTTP server that a workload uses, every second while its GPUs wait."""

    workload: str | None = label(WORKLOAD)
    endpoint: str | None = label("Its address and port, or its name in `names`. All but the busiest four are `other`.")
    interval_ms: int | None = interval()
    downloads: int | None = measure("1 once the job was seen to receive far more from it than it sent.", most=1)
    connections: int | None = measure("Open connections.")
    waiting: int | None = measure("Those that wait to connect, for an answer, or for the rest of an answer.")
    longest_wait_ms: int | None = measure("The age of the oldest request among those.")
    unread: int | None = measure("Connections with data that the job has not read yet. The server is not their limit.")
    received_kib: int | None = increase("Received, on the connections that were open at both readings.")
    sent_kib: int | None = increase("Sent and acknowledged, on the same connections.")
    rtt_us: int | None = measure("The median round-trip time. If it is short, the waiting is not for the network.")


class NcclStatus(Row, table="nccl_status"):
    """What NCCL says of a whole job whose GPUs wait. One node of the job asks, at most once a minute."""

    workload: str | None = label(WORKLOAD)
    version: str | None = state("NCCL's or RCCL's version.")
    ranks: int | None = measure("GPUs in the job.")
    communicators: int | None = measure("Communicators in the job.")
    collectives: int | None = measure(
        "Collectives that the leading rank of each communicator has launched, summed. In a hang it stays the same.",
        kind="total",
    )
    missing: int | None = measure("Ranks that do not answer, or that NCCL considers dead.")
    failed: int | None = measure("Ranks that report an error.")
    behind: int | None = measure("Ranks that have launched fewer collectives than others of a communicator.")


class NcclRank(Row, table="nccl_rank"):
    """The ranks that stand out in a row of `nccl_status`: the 16 most suspect. They may run on any node of the job."""

    workload: str | None = label("As in `gpu_holder`, on the node that asked.")
    rank: int | None = measure("Its number in the largest communicator that it is in.", most=2**24, kind="identity")
    address: str | None = label("The IP address of its node, as in `job_tcp.address`.")
    pid: int | None = measure("Its process id, as the process itself sees it.", most=2**22, kind="identity")
    gpu_index: int | None = measure("NVML's index of its GPU, as the process sees it.", most=1023, kind="identity")
    status: str | None = state(
        "`dead`, `unresponsive`, `failed`, `behind`; or `blocked`: behind, but waiting for others elsewhere.",
        *("dead", "unresponsive", "failed", "behind", "blocked"),
    )
    operation: str | None = state("The kind of collective in which it is furthest behind, such as `AllReduce`.")
    behind_by: int | None = measure("How many of those it has yet to launch.")


class RankStack(Row, table="rank_stack"):
    """Where the main thread of each Python process on a GPU is, at most once a minute while its job's GPUs wait."""

    workload: str | None = label(WORKLOAD)
    pid: int | None = measure("As in `gpu_holder`.", most=2**22, kind="identity")
    rank: int | None = measure("The rank that its launcher gave it.", most=2**24, kind="identity")
    call: str | None = label("The function of PyTorch or of Python's library that it is in, such as `torch.save`.")
    function: str | None = label("The innermost function outside those two, which made that call.")
    file: str | None = label("That function's file.")
    line: int | None = measure("The line in that file.", kind="identity")
    stack: str | None = state("The innermost frames, one on each line, as `function (file:line)`.")


ROWS = JobThreads, JobTcp, JobEndpoint, NcclStatus, NcclRank, RankStack
