import os

import pytest

from tests.live.rig.gpu import build_library
from tests.support.commands import need, run


@pytest.fixture(scope="session")
def nvml_library(tmp_path_factory):
    need("gcc")
    return build_library(tmp_path_factory.mktemp("nvml"))


@pytest.fixture(scope="session")
def root():
    need("unshare")
    if os.geteuid() or run("unshare", "--mount", "--net", "true").returncode:
        pytest.skip("needs root, with leave to make namespaces")
