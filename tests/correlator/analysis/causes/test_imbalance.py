import pytest

from tests.support.scenes import between, gaps, judge, on_gpus, only_stall, phase, work


def test_a_busiest_gpu_that_moves_blames_nobody():
    def rank(index):
        turns = [phase("lm", 1, gpu=work(1 if second % 4 == index else 0.5))[0] for second in range(32)]
        return between("lm", turns)

    assert only_stall(judge(on_gpus(*map(rank, range(4)))), "imbalance", 40, 72, loss=0.36).culprits == []


def test_a_regular_group_of_busier_gpus_blames_nobody():
    heavy, light = phase("lm", 90), between("lm", phase("lm", 30, gpu=work(0.5)))
    only_stall(judge(on_gpus(heavy, light, heavy, light)), "imbalance", 40, 70, loss=0.25)


def test_stages_that_have_always_differed_blame_nobody():
    [stall] = judge(on_gpus(phase("lm", 90), phase("lm", 90, gpu=work(0.5)))).stalls
    assert (stall.cause, stall.culprits, stall.lost_fraction) == ("imbalance", [], pytest.approx(0.25, abs=0.02))


def test_processes_that_merely_share_a_job_are_silent():
    assert judge(on_gpus(phase("lm", 90), phase("lm", 90, gpu=gaps(0.75)))).stalls == []
