import sys

import pytest

from stallscope_collector.config import convert
from stallscope_collector.errors import UserError
from stallscope_correlator.common.settings.bucket import BucketSettings
from tests.support.commands import run

WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(botocore=None, fsspec=None)
import stallscope_correlator.app.server.main
from stallscope_correlator.app.cli import main
main(["sql", "SELECT 1", "--data", "s3://test/a"])
"""


def test_a_correlator_needs_no_s3_package_until_a_bucket_is_named():
    done = run(sys.executable, "-c", WITHOUT_THE_EXTRA)
    assert done.stderr == "Error: s3://test/a needs the package fsspec: install stallscope with its extra `s3`\n"


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("url", "bucket/prefix"),
        ("url", "s3://bucket/../other"),
        ("url", "s3://key:secret@bucket/prefix"),
        ("fleet", "s3://bucket/*"),
        ("endpoint", "s3.example.org"),
        ("endpoint", "https://key:secret@s3.example.org"),
    ],
)
def test_a_place_that_is_mistyped_is_refused_without_being_repeated(key, value):
    with pytest.raises(UserError, match=f"`{key}` must") as refusal:
        convert({key: value}, BucketSettings, "file")
    assert "secret" not in str(refusal.value)
