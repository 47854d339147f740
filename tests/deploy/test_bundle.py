import hashlib
import json
import os
import platform
import shutil
import sys
from pathlib import Path

import pytest

from stallscope_collector import __version__
from tests.support.commands import output, run

MAKE = Path(__file__).parents[2] / "deploy/bundle/make.sh"
TOOLS = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
OFFLINE = {"PATH": TOOLS["PATH"], "PIP_CONFIG_FILE": os.devnull, "PIP_COMPILE": "0"}
"""With no other source of packages configured, and `--no-index`, pip has only the bundle."""


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with a space")
    # As the manual does for another processor. With fewer tags to match, pip also searches faster.
    platforms = (f"--platform={each}_{platform.machine()}" for each in ("manylinux_2_28", "manylinux2014"))
    archive = output(MAKE, "agent", folder, *platforms, env=TOOLS).strip()
    output("sha256sum", "--check", f"{archive}.sha256", cwd=folder)
    output("tar", "-xf", archive, cwd=folder)
    return folder / "stallscope-agent"


@pytest.mark.slow
def test_it_installs_the_agent_alone_and_refuses_a_changed_wheel(bundle, tmp_path):
    assert __version__ in output(bundle / "install.sh", tmp_path / "opt", env=OFFLINE)
    output(tmp_path / "opt/bin/stallscope-agent", "record", "here.jsonl", "--seconds", "1", cwd=tmp_path)
    assert "/proc/stat" in (tmp_path / "here.jsonl").read_text()
    installed = {path.name for path in tmp_path.glob("opt/lib/*/site-packages/*")}
    assert "aiohttp" in installed
    assert not installed & {"duckdb", "polars", "numpy", "pyarrow", "stallscope_correlator"}

    changed = shutil.copytree(bundle, tmp_path / "changed")
    with next(changed.glob("wheels/aiohttp-*")).open("ab") as wheel:
        wheel.write(b"\0")
    refused = run(changed / "install.sh", tmp_path / "opt", env=OFFLINE)
    assert refused.returncode == 1
    assert "DO NOT MATCH THE HASHES" in refused.stderr


@pytest.mark.slow
def test_the_bill_of_materials_lists_exactly_its_wheels(bundle):
    bill = json.loads((bundle / "sbom.cdx.json").read_text())
    assert bill["bomFormat"] == "CycloneDX"
    references = (reference for each in bill["components"] for reference in each["externalReferences"])
    listed = sorted(each["content"] for reference in references for each in reference["hashes"])
    assert listed == sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in bundle.glob("wheels/*"))


@pytest.mark.parametrize(("options", "pins"), [([], "requirements.txt"), (["--extras"], "requirements-extras.txt")])
def test_the_correlators_bundle_has_s3_and_dask_only_on_request(options, pins, tmp_path):
    """A stand-in for Python shows what pip is asked to fetch, which would take too long."""
    (python := tmp_path / "python").write_text('#!/bin/sh\necho "$@"; exit 1')
    python.chmod(0o755)
    asked = run(MAKE, "correlator", tmp_path, *options, "--platform=any", env=TOOLS | {"PYTHON": str(python)}).stdout
    assert asked.endswith(f"/{pins} --platform=any\n")
    pinned = (MAKE.parents[2] / pins).read_text()
    assert [f"\n{name}==" in pinned for name in ("botocore", "distributed")] == [bool(options)] * 2


@pytest.mark.parametrize("given", [[], ["--help"], ["agent"], ["both", "--extras"], ["node", "dist"]])
def test_wrong_arguments_give_the_usage(given):
    done = run(MAKE, *given)
    assert (done.returncode, done.stderr[:6]) == (2, "Usage:")
