import pytest

from tests.support.scenes import between, edit, gaps, judge, on_gpus, only_stall, phase, work


def test_a_busiest_gpu_that_moves_blames_nobody():
    def rank(index):
        turns = [phase("lm", 1, gpu=work(1 if second % 4 == index else 0.5))[0] for second in range(32)]
        return between("lm", turns)

    assert only_stall(judge(on_gpus(*map(rank, range(4)))), "imbalance", 40, 72, loss=0.36).culprits == []


def test_a_regular_group_of_busier_gpus_blames_nobody():
    heavy, light = phase("lm", 90), between("lm", phase("lm", 30, gpu=work(0.5)))
    only_stall(judge(on_gpus(heavy, light, heavy, light)), "imbalance", 40, 70, loss=0.25)


def test_stages_that_have_always_differed_are_underused():
    found = judge(on_gpus(phase("lm", 90), phase("lm", 90, gpu=work(0.5))))
    assert (found.stalls, found.gpu_seconds["underused"]) == ([], pytest.approx(40, abs=5))


def test_gpus_that_finish_a_rollout_one_by_one_are_silent():
    def rank(finished_s):
        return phase("lm", finished_s) + phase("lm", 100 - finished_s, gpu=gaps(0)) + phase("lm", 20)

    assert judge(edit(on_gpus(*map(rank, (45, 55, 60, 100))), gpu={"nvlink_tx_mib_per_s": 900})).stalls == []


def test_processes_that_merely_share_a_job_are_silent():
    assert judge(on_gpus(phase("lm", 90), phase("lm", 90, gpu=gaps(0.75)))).stalls == []
