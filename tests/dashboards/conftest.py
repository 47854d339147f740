"""One simulated cluster for all tests of the dashboards, made once however many processes run them."""

import fcntl
import os
import pickle

import pytest

from tests.dashboards import seeded


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    """A folder with the cluster's `data`, and the `results` of every dashboard."""
    own = tmp_path_factory.getbasetemp()
    (folder := (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "dashboards").mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "data").exists():
            seeded.seed(folder / "data")
        if not (folder / "results").exists():
            with seeded.connected(folder / "data") as connection:
                results = {view.name: view.load(connection) for view in seeded.views(connection)}
            (folder / "results").write_bytes(pickle.dumps(results))
    return folder


@pytest.fixture(scope="module")
def connection(prepared):
    with seeded.connected(prepared / "data") as connection:
        yield connection


@pytest.fixture(scope="module")
def faulty(prepared):
    """Every result of every dashboard, for the whole run."""
    return pickle.loads((prepared / "results").read_bytes())


@pytest.fixture(scope="module")
def shown(faulty):
    """Each table of `faulty` as its rows, and each chart as its series."""
    return {name: {title: each.series or each.rows for title, each in found.items()} for name, found in faulty.items()}
