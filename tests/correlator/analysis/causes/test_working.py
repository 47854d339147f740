"""Evaluation, in the shapes that it takes."""

import pytest

from tests.support.scenes import between, gaps, gloo, judge, phase, spans, times, work


def test_less_tensor_work_on_sms_that_are_as_busy():
    assert judge(between("lm", phase("lm", 60, gpu={"tensor_active_permille": times(0.5)}))).stalls == []


def test_a_forward_pass_that_outruns_loaders_which_are_as_fast_as_ever():
    outrun = phase("resnet", 30, gpu=gaps(0.35), tasks={"busiest_helper_ms": 1000, "read_call_kib": times(1.08)})
    assert judge(between("resnet", outrun)).stalls == []


def test_lighter_steps_that_take_in_more_data():
    assert judge(between("lm", phase("lm", 30, gpu=gaps(0.6), tasks={"read_call_kib": times(2.5)}))).stalls == []


@pytest.mark.parametrize("seconds", [20, 60])
def test_more_work_without_collectives_does_not_make_training_look_slow(seconds):
    assert judge(gloo(1, 40) + phase("lm", seconds) + gloo(1, 90)).stalls == []


def test_a_fault_right_after_evaluation_is_dated_from_its_own_start():
    evaluation = phase("resnet", 20, gpu=gaps(0.4), tasks={"busiest_helper_ms": 1000})
    [(cause, start, end)] = spans(judge(between("resnet", evaluation + phase("slow disk", 30))))
    assert (cause, start, end) == ("storage", pytest.approx(60, abs=3), 90)


@pytest.mark.parametrize("less", [gaps, work])
def test_less_work_on_as_much_data_is_underused(less):
    found = judge(between("lm", phase("lm", 30, gpu=less(0.5))))
    assert (found.stalls, found.gpu_seconds["underused"]) == ([], pytest.approx(14, abs=2))
