import pytest

from stallscope_correlator.inputs.prometheus import node_names

TARGETS = [
    {"instance": "10.0.0.1:9400", "Hostname": "gpu01"},
    {"instance": "[fd00::2]:9100", "nodename": "gpu02"},
    {"instance": "proxy:9400", "Hostname": "gpu03"},
    {"instance": "proxy:9401", "Hostname": "gpu04"},
]


@pytest.mark.parametrize(
    ("labels", "node"),
    [
        ({"instance": "10.0.0.1:9100"}, "gpu01"),
        ({"instance": "[fd00::2]:9400", "Hostname": "0123456789ab"}, "gpu02"),
        ({"instance": "proxy:9100"}, "proxy"),
        ({"instance": "10.9.9.9:9400", "Hostname": "dcgm-exporter-abcde", "node": "gpu05"}, "gpu05"),
        ({"instance": "gpu06"}, "gpu06"),
        ({"instance": "gpu07-bmc.example.org"}, "gpu07"),
    ],
)
def test_a_series_finds_its_node(labels, node):
    assert node_names.SeriesNodes(None, TARGETS).of(labels) == node
