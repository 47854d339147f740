import os

import pytest

from stallscope_collector.errors import UserError
from stallscope_correlator.store import inbox
from stallscope_correlator.store.writer import open_store


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_writes_nothing_into_the_data_directory_of_another_account(tmp_path):
    with open_store(tmp_path):
        os.chown(tmp_path / "manifest.json", 65534, -1)
        before = sorted(tmp_path.rglob("*"))
        with pytest.raises(UserError, match="sudo -u nobody stallscope"), inbox.recording(tmp_path):
            pass
        assert sorted(tmp_path.rglob("*")) == before
