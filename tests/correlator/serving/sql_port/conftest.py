import psycopg
import pytest

from stallscope_correlator.app.replay import EXAMPLE, replay
from stallscope_correlator.common.security import users_file
from tests.support.postgres import PASSWORD, certificates, sql_port


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    replay([EXAMPLE], folder, startup_grace_s=600)
    return folder


@pytest.fixture(scope="session")
def url(data):
    with sql_port(data, memory_mb=512) as url:
        yield url


@pytest.fixture
def connection(url):
    with psycopg.connect(url, autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="session")
def secrets(tmp_path_factory):
    return tmp_path_factory.mktemp("secrets")


@pytest.fixture(scope="session")
def secure_url(data, secrets):
    users_file.set_password(secrets / "users", "planner", PASSWORD)
    with sql_port(data, users=secrets / "users", **certificates(secrets)) as url:
        yield f"{url}?sslmode=verify-full&sslrootcert={secrets / 'ca.pem'}"
