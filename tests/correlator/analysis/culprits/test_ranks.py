"""The rank that a hang or a straggler waits for. The reports of NCCL and the stacks are constructed."""

import dataclasses

import pytest

from stallscope_collector.tables.waits import JobTcp, NcclRank, NcclStatus, RankStack
from stallscope_correlator.analysis.culprits import stacks
from tests.support.scenes import WORKLOAD, adding, edit, judge, on_gpus, only_stall, phase

HANGS_AT = 40
WAITING, SAVING = ("torch.distributed.all_reduce", 230), ("torch.save", 212)


def node(number, fault):
    """Two GPUs, whose ranks are 2n and 2n + 1. A rank's process id is 100 more."""
    fault = adding(fault, JobTcp(workload=WORKLOAD, address=f"10.0.0.{number}"))
    ranks = (edit(phase("nccl", HANGS_AT) + fault, gpu_holder={"pid": 100 + 2 * number + n}) for n in (0, 1))
    return on_gpus(*ranks)


def job(fault="hung", seconds=40):
    return {f"n{number + 1}": node(number, phase(fault, seconds)) for number in range(3)}


def judged(nodes):
    return judge(nodes.pop("n1"), **nodes)


def ask_nccl(nodes, *ranks, at=HANGS_AT + 8, workload=WORKLOAD, **columns):
    odd = [
        NcclRank(workload=workload, rank=rank, status=status, operation="AllReduce", behind_by=1)
        for rank, status in ranks
    ]
    where = [{"address": f"10.0.0.{row.rank // 2}", "pid": 100 + row.rank, "gpu_index": row.rank % 2} for row in odd]
    nodes["n1"][at] += [dataclasses.replace(row, **its | columns) for row, its in zip(odd, where, strict=True)]
    nodes["n1"][at] += [NcclStatus(workload=workload, ranks=6, missing=0, failed=0, behind=len(ranks))]
    return nodes


def take_stacks(nodes, at=HANGS_AT + 8, **odd):
    for rank in range(6):
        call, line = odd.get(f"rank{rank}", WAITING)
        where = {"call": call, "function": "train", "file": "/home/ada/train.py", "line": line}
        nodes[f"n{rank // 2 + 1}"][at] += [RankStack(workload=WORKLOAD, pid=100 + rank, rank=rank, **where)]
    return nodes


@pytest.mark.parametrize(
    ("ranks", "columns", "part", "named"),
    [
        ([(3, "behind"), (0, "blocked")], {}, "n2-GPU-1", "rank 3 (GPU 1 on n2)"),
        ([(3, "behind"), (4, "unresponsive")], {}, "n3-GPU-0", "rank 4 (GPU 0 on n3)"),
        ([(2, "behind"), (3, "behind")], {}, "n2", "ranks 2 and 3 on n2"),
        pytest.param([(3, "failed")], {"pid": 7}, "n2-GPU-1", "rank 3 (GPU 1 on n2)", id="in a container"),
        ([(3, "dead")], {"pid": 7, "address": "10.9.9.9"}, None, "rank 3 on 10.9.9.9"),
        ([(rank, "behind") for rank in range(5)], {}, None, "no progress"),
        ([], {}, None, "no progress"),
    ],
)
def test_the_rank_that_nccl_names_is_the_culprit(ranks, columns, part, named):
    stall = only_stall(judged(ask_nccl(job(), *ranks, **columns)), "hang", 40, 80)
    assert (stall.part, named in stall.summary) == (part, True), stall.summary
    assert sum(line.startswith("NCCL reports") for line in stall.evidence) == 1


def test_a_rank_on_a_node_that_has_died_is_found_by_its_last_rows():
    nodes = ask_nccl(job(seconds=90), (5, "dead"), at=HANGS_AT + 70)
    nodes["n3"] = nodes["n3"][:HANGS_AT]
    [stall] = judged(nodes).stalls
    assert (stall.culprits, stall.part) == (["n3"], "n3-GPU-1")


def test_a_report_that_comes_after_the_searches_have_thinned_out_is_added_at_once():
    stall = only_stall(judged(take_stacks(job(seconds=110), at=HANGS_AT + 100, rank5=SAVING)), "hang", 40, 150)
    assert (stall.part, stall.confidence) == ("n3-GPU-1", 0.85)
    assert (
        "Python stacks: 5 ranks wait in `all_reduce`; rank 5 on n3 is in `torch.save`, train.py:212" in stall.evidence
    )


def test_reports_of_another_job_or_from_before_the_hang_name_nobody():
    nodes = ask_nccl(take_stacks(job(), at=5, rank5=SAVING), (3, "dead"), workload="/job_8")
    stall = only_stall(judged(nodes), "hang", 40, 80)
    assert (stall.part, [line for line in stall.evidence if "rank" in line]) == (None, [])


def test_nccl_outranks_the_stacks_and_both_are_shown():
    [stall] = judged(ask_nccl(take_stacks(job(), rank0=SAVING), (3, "unresponsive"))).stalls
    assert (stall.part, sum("rank 0 on n1" in line or "rank 3 on n2" in line for line in stall.evidence)) == (
        "n2-GPU-1",
        2,
    )


def test_a_straggler_gets_its_rank_but_an_instant_overrules_no_measurement():
    def with_slow_gpu(behind):
        nodes = {name: node(number, phase("slow peer", 40)) for number, name in enumerate(("n1", "n2", "n3"))}
        slow = on_gpus(*(phase("nccl", HANGS_AT) + phase(name, 40) for name in ("slow peer", "nccl")))
        kept = [[row for row in rows if row.table != "gpu"] for rows in nodes["n2"]]
        nodes["n2"] = [own + [row for row in rows if row.table == "gpu"] for own, rows in zip(kept, slow, strict=True)]
        [stall] = judged(ask_nccl(nodes, (behind, "behind"))).stalls
        return stall.cause, stall.part, stall.summary

    assert with_slow_gpu(behind=3) == ("straggler", "n2-GPU-1", "waiting for rank 3 (GPU 1 on n2)")
    assert with_slow_gpu(behind=0) == ("straggler", "n2-GPU-1", "waiting for GPU 1 on n2")


@pytest.mark.parametrize(
    ("sizes", "named"),
    [
        ({"torch.distributed.all_reduce": 1, "torch.save": 1}, "torch.save"),
        ({"torch.distributed.all_reduce": 63, "torch.distributed.barrier": 1}, "torch.distributed.barrier"),
        ({"torch.distributed.barrier": 1, None: 60, "torch.save": 3}, "torch.save"),
        ({"torch.distributed.all_reduce": 1, "queue.get": 63}, None),
        ({"torch.distributed.all_reduce": 62, "torch.save": 1, "queue.get": 1}, None),
        ({"torch.distributed.send": 32, "torch.distributed.recv": 31}, None),
        ({"torch.distributed.all_reduce": 64}, None),
    ],
)
def test_only_a_group_that_stands_out_is_named(sizes, named):
    rows = [{"call": call, "function": "f", "file": "a.py", "line": 1} for call in sizes for _ in range(sizes[call])]
    assert {row["call"] for row in stacks.holding_up(stacks.grouped(rows))} == {named} - {None}


def test_the_sentence_is_short_whatever_the_stacks_hold():
    rows = [
        {"call": None, "function": "{part}" * 999, "file": "x" * 999, "line": rank, "rank": None, "node": f"n{rank}"}
        for rank in range(2048)
    ]
    sentence = stacks.sentence(stacks.grouped(rows))
    assert (len(sentence) < 700, sentence.endswith("2,044 more are elsewhere")) == (True, True)
