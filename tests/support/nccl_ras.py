"""A server that answers as NCCL's RAS service does. It follows the manual and the source of NCCL 2.24 to 2.30."""

import json
import socket
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress
from typing import NamedTuple

CURRENT = 2, 30, 7


class Rank(NamedTuple):
    host: str
    pid: int
    gpu: int
    all_reduces: int
    fault: str | None = None
    """`unresponsive`, `dead` or `failed`; or `left`, for a process that answers but is no longer a member."""

    @property
    def missing(self):
        return self.fault in ("unresponsive", "dead", "left")


def status(communicators, version=CURRENT):
    """In the best format that the version has. Each communicator is a list of ranks."""
    return (json_status if version >= (2, 28, 7) else text_status)(communicators, version)


def json_status(communicators, version):
    def member(number, rank):
        named = {"rank": number, "host": rank.host, "pid": rank.pid, "cuda_dev": 0, "nvml_dev": rank.gpu}
        if rank.missing:
            return named | {"status": {"unresponsive": rank.fault != "left", "considered_dead": rank.fault == "dead"}}
        flags = dict.fromkeys(("finalize_called", "destroy_flag", "abort_flag"), False)
        counts = {"Broadcast": 1, "Reduce": 0, "AllGather": 0, "ReduceScatter": 0, "AllReduce": rank.all_reduces}
        errors = {"init_state": 0, "async_error": 6 if rank.fault == "failed" else 0}
        return named | {"status": errors | flags, "collective_counts": counts}

    def communicator(index, ranks):
        present, missing = ([member(*each) for each in enumerate(ranks) if each[1].missing == m] for m in (False, True))
        sizes = {"size": len(ranks), "ranks_count": len(present), "missing_ranks_count": len(missing)}
        return {
            "hash": f"0x{index:x}",
            "secondary_hash": "0x1:0x2",
            **sizes,
            "ranks": present,
            "missing_ranks": missing,
        }

    answer = {"nccl_version": "{}.{}.{}".format(*version), "timestamp": "2027-01-02 03:04:05"}
    answer |= {"communicators": [communicator(*each) for each in enumerate(communicators)]}
    text = json.dumps(answer | {"ras": {"collection_time_sec": 0.002, "timeouts_count": 0}}, indent=2) + "\n"
    before_missing_status = '\n          "status": {\n            "unresponsive"'
    return text.replace(f",{before_missing_status}", before_missing_status) if version < (2, 29) else text


def text_status(communicators, version):
    gpus = {rank[:3]: rank for ranks in communicators for rank in ranks}.values()
    nodes = len({rank.host for rank in gpus})
    lines = ["NCCL version {}.{}.{} compiled with CUDA 12.8".format(*version), "", "Job summary", "===========", ""]
    lines += [
        "  Nodes  Processes         GPUs  Processes     GPUs",
        "(total)   per node  per process    (total)  (total)",
    ]
    lines += [
        f"{nodes:7}  {len(gpus) // nodes:9}  {1:11}  {len(gpus):9}  {len(gpus):7}",
        "",
        "Communicators... (0.00s)",
    ]
    for group, ranks in enumerate(communicators):
        lines.append(f"{group:5}  {1:8}  {nodes:8}  {'7-8':>8}  {len(ranks):8}  {len(ranks):8}   RUNNING  MISMATCH")
    lines += ["", "Errors", "======", ""]
    for kind, fault in (("INCOMPLETE", "unresponsive"), ("DEAD", "dead")):
        if found := [rank for rank in gpus if rank.fault == fault]:
            processes = (f"  Process {rank.pid} on node {rank.host} managing GPU {_gpu(rank)}" for rank in found)
            lines += [kind, f"  Missing communicator data from {len(found)} job processes", *processes, ""]
    for group, ranks in enumerate(communicators):
        lines += _text_errors(f"#{group}-0 ({group:016x})", list(enumerate(ranks)), version)
    lines += ["Warnings", "========", ""]
    for group, ranks in enumerate(communicators):
        lines += _text_counts(f"#{group}-0 ({group:016x})", list(enumerate(ranks)), version)
    return "".join(f"{line}\n" for line in lines)


def _text_errors(name, ranks, version):
    if gone := [(number, rank) for number, rank in ranks if rank.fault in ("unresponsive", "dead")]:
        yield from (f"{name} INCOMPLETE", f"  Missing communicator data from {len(gone)} ranks")
        if version < (2, 26):
            yield f"  The missing rank{'s' * (len(gone) > 1)}: {','.join(str(number) for number, _ in gone)}"
        else:
            yield from (_line(*each) for each in gone)
        yield ""
    for number, rank in (each for each in ranks if each[1].fault == "failed"):
        yield from (f"{name} ERROR", "  Asynchronous error on 1 rank")
        yield from (_line(number, rank, "reported Remote process error "), "")


def _text_counts(name, ranks, version):
    by_count = defaultdict(list)
    for number, rank in (each for each in ranks if not each[1].missing):
        by_count[rank.all_reduces].append((number, rank))
    if len(by_count) > 1:
        operation = "collective" if version < (2, 26) else "AllReduce"
        yield from (f"{name} MISMATCH", f"  Communicator ranks have different {operation} operation counts")
        for count, group in sorted(by_count.items(), key=lambda each: -len(each[1])):
            launched = (
                f"launched up to operation {count}" if count or version < (2, 26) else "not launched any operations"
            )
            if len(group) == 1:
                yield _line(*group[0], f"has {launched} ")
            else:
                yield f"  {len(group)} ranks have {launched}"
                yield from (_line(*each) for each in group if len(group) < len(ranks) / 2)
        yield ""


def _line(number, rank, remark=""):
    return f"  Rank {number} {remark}-- GPU {_gpu(rank)} managed by process {rank.pid} on node {rank.host}"


def _gpu(rank):
    return f"0 (NVML {rank.gpu})" if rank.gpu else "0"


@contextmanager
def serving(communicators, version=CURRENT, port=0, answer=None):
    """Give the port and a list of the commands received. `answer` yields parts to send in place of the status."""
    commands = []

    def talk(connection):
        as_json = False
        for command in (line.strip().upper() for line in connection.makefile()):
            commands.append(command)
            if command.endswith("STATUS"):
                write = json_status if as_json else text_status
                for part in answer() if answer else [write(communicators(), version).encode()]:
                    connection.sendall(part)
                return
            reply = _reply(command, version)
            as_json |= (command, reply) == ("SET FORMAT JSON", "OK")
            connection.sendall(f"{reply}\n".encode())

    def serve():
        while listener.fileno() >= 0:
            with suppress(OSError), listener.accept()[0] as connection:
                talk(connection)

    with socket.create_server(("127.0.0.1", port), reuse_port=True) as listener:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield listener.getsockname()[1], commands
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def _reply(command, version):
    if command.startswith("CLIENT PROTOCOL "):
        return "SERVER PROTOCOL 2"
    if command.startswith("TIMEOUT ") or (command.startswith("SET FORMAT ") and version >= (2, 28, 7)):
        return "OK"
    if command.startswith("MONITOR ") and version >= (2, 29):
        return f"ERROR: Invalid event group '{command.split()[1]}'"
    return f"ERROR: Unknown command {command}"
