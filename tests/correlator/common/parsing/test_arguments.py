import pytest

from tests.support.imports import Site


@pytest.mark.parametrize(
    "command", ["maintenance --node n1 --for 1h --reason", "import-jobs jobs.csv --cluster", "topology", "sql"]
)
def test_an_argument_that_is_not_utf_8_is_refused_before_anything_is_stored(tmp_path, command):
    site = Site(tmp_path)
    result = site.run(*command.split(), b"caf\xe9".decode(errors="surrogateescape"))
    assert (result.exit_code, "not in UTF-8" in result.stderr, site.data.exists()) == (1, True, False)
