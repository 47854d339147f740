import pytest

from stallscope_correlator.inputs.importing.prometheus import node_names

INTRODUCTIONS = [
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
    ],
)
def test_a_series_finds_its_node(labels, node):
    assert node_names.NodeNames(None, INTRODUCTIONS).of(labels) == node


@pytest.mark.parametrize(
    ("labels", "job"),
    [
        ({"hpc_job": "4104.batch"}, "4104"),
        ({"namespace": "lab", "pod": "train-0"}, "lab/train-0"),
        ({"namespace": "ops", "pod": "agent", "exported_namespace": "lab", "exported_pod": "train-0"}, "lab/train-0"),
        ({"namespace": "gpu-operator", "pod": "nvidia-dcgm-exporter-x2k"}, None),
        ({"namespace": "", "pod": "", "hpc_job": ""}, None),
    ],
)
def test_a_series_names_its_job(labels, job):
    assert node_names.holder(labels) == job
