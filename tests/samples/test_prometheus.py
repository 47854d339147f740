"""Real pages of the GPU exporters, as if Prometheus had scraped them."""

import pytest

from stallscope_collector.sources import exposition
from stallscope_collector.sources.gpu import amd_page, dcgm_card, dcgm_page
from stallscope_correlator.inputs.prometheus.reader import Reader
from tests.support.exporters import InMemory, T, series


def _as_the_agent_reads(name, page):
    if name.startswith("amd"):
        return {each.name: each.columns() for each in amd_page.gpus(page)}
    found = dcgm_page.by_uuid(page)[0].items()
    return {uuid: dcgm_card.build(uuid, gpu, gpu.quantities(ratio_is_percent=False)).values for uuid, gpu in found}


@pytest.mark.parametrize(
    "name", ["dcgm/h100x8-kubernetes", "dcgm/l4-default-fields", "dcgm/t4-busy", "dcgm/vgpu-a100", "amd/exporter-early"]
)
def test_a_real_page_gives_the_row_that_the_agent_makes_of_it(samples, name):
    page = exposition.parse((samples / f"{name}.prom").read_text()).samples
    rows = (
        Reader(InMemory(series(each.name, [each.value] * 2, **each.labels) for each in page))
        .read(T, T + 30)
        .frames["gpu"]
    )
    found = {row["gpu"]: row for row in rows.to_dicts()}
    expected = _as_the_agent_reads(name, page)
    assert {uuid: {name: found[uuid][name] for name in row} for uuid, row in expected.items()} == expected
    assert found.keys() == expected.keys()
