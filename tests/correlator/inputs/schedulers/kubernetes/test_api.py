import sys

import pytest

from stallscope_correlator.common.settings.kubernetes import KubernetesSettings
from stallscope_correlator.inputs.schedulers import SchedulerError
from stallscope_correlator.inputs.schedulers.kubernetes.api import connected
from tests.support.commands import output


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "not found"),
        ("", "not a kubeconfig"),
        ("token: [hunter2", "not a kubeconfig"),
        ("contexts: []", "'clusters' is missing"),
        ("{clusters: [], contexts: []}", "Context 'east' not found"),
    ],
)
async def test_a_bad_kubeconfig_is_named_and_not_quoted(tmp_path, content, message):
    path = tmp_path / "config"
    if content is not None:
        path.write_text(content)
    with pytest.raises(SchedulerError, match=f"{path}: .*{message}") as refusal:
        async with connected(KubernetesSettings(cluster="east", kubeconfig=path, context="east")):
            pass
    assert "hunter2" not in str(refusal.value)


def test_a_context_needs_its_kubeconfig():
    with pytest.raises(ValueError, match="needs `kubeconfig`"):
        KubernetesSettings(cluster="east", context="east")


def test_the_client_is_not_imported_until_a_cluster_is_followed():
    script = "import sys, stallscope_correlator.inputs.schedulers.kubernetes.scheduler; print(*sys.modules)"
    assert not {"lightkube", "httpx2"} & set(output(sys.executable, "-c", script).split())
