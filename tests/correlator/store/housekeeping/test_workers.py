import sys

import pytest

from stallscope_collector.config import convert
from stallscope_collector.errors import UserError
from stallscope_correlator.common.settings.dask import DaskSettings
from stallscope_correlator.store.housekeeping.workers import open_workers

FILES = {"ca_file": "ca.pem", "cert_file": "cert.pem", "key_file": "key.pem"}


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"scheduler": "dask:8786"}, "must be like tls://HOST:8786"),
        ({"scheduler": "tls://dask:8786", "ca_file": "ca.pem"}, "needs ca_file, cert_file and key_file"),
        ({"scheduler": "tcp://127.0.0.1:8786", **FILES}, "uses no certificates"),
        ({"scheduler": "tcp://dask:8786"}, "or set insecure = true"),
    ],
)
def test_settings_that_are_refused(given, complaint):
    with pytest.raises(UserError, match=complaint):
        convert(given, DaskSettings, "[correlator.dask]")


def test_without_dask_only_a_scheduler_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with open_workers(DaskSettings()) as workers:
        assert workers.submit(lambda: 6 * 7).result() == 42
    with pytest.raises(UserError, match=r"\[dask\]"), open_workers(DaskSettings(scheduler="tcp://127.0.0.1:1")):
        pass
