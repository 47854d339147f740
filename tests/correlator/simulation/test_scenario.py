import pytest

from stallscope_collector.errors import UserError
from stallscope_correlator.simulation.faults import KNOBS
from tests.support import scenario


@pytest.mark.parametrize("name", ["development", "held-out"])
def test_every_family_can_be_drawn_and_every_cause_has_one(name):
    plans = [scenario.draw(family, seed=3, most_nodes=8) for family in scenario.load_set(name).values()]
    causes = {KNOBS[fault.knob].cause for plan in plans for fault in plan.faults}
    assert causes == {knob.cause for knob in KNOBS.values()}


def test_sites_differ_only_in_their_names():
    family = scenario.load_set("development")["hot-gpu"]
    one, other = (scenario.draw(family, seed=3, site=site) for site in (1, 2))
    assert one.placement.shapes == other.placement.shapes
    for kind, names in one.cluster.names.items():
        assert not {*names} & {*other.cluster.names[kind]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('faults = [{ knob = "break", on = "gpu" }]', "unknown knob `break`. Did you mean `brake`"),
        ('faults = [{ knob = "brake", on = "gpus" }]', "unknown part `gpus`. Did you mean `gpu`"),
        ("job.steps = 1", "unknown key `steps`. Did you mean `step_s`"),
        ('job.shape = "llm"', "unknown shape `llm`"),
        ("job = ", "test: not valid TOML"),
    ],
)
def test_a_mistake_is_named(simulate, text, message):
    with pytest.raises(UserError, match=message):
        simulate(text)
