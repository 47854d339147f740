import pytest

from tests.support.seaweed import ENVIRONMENT, real_seaweed


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as environment:
        for name, value in ENVIRONMENT.items():
            environment.setenv(name, value)
        with real_seaweed(tmp_path_factory.mktemp("seaweed")) as server:
            yield server
