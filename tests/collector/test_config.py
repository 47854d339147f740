from pathlib import Path

import pytest

from stallscope_collector.config import MOST_KEY_PARTS, load, parse
from stallscope_collector.errors import UserError
from stallscope_collector.settings import AgentSettings


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **flags):
        (path := tmp_path / "stallscope.toml").write_text(text, encoding=encoding)
        return load(path, "agent", AgentSettings, **flags)

    return read


def test_a_flag_wins_over_the_file_and_the_file_over_the_default(read):
    text = '[agent]\nnode = "a"\nspool = "~/spool"\n[correlator]\nlisten = "[::1]:1"\ninsecure = true\ndata = "x"'
    assert read(text, node="b", spool=None) == AgentSettings(node="b", spool=Path.home() / "spool")


def test_letter_case_hyphens_quotes_and_windows_habits_do_not_matter(read):
    text = '[Agent]\r\nSpool-Limit-MiB = "5"\r\ninsecure = "false"\r\n'
    assert read(text, "utf-8-sig") == AgentSettings(spool_limit_mib=5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[agent]\ncorelator = 1", "unknown key `corelator`. Did you mean `correlator`"),
        ("[agnet]", "unknown section `agnet`. Did you mean `agent`"),
        ("[agent]\nxyz = 1", "Known: correlator, node"),
        ("[agent]\nnode = 'a'\nNode = 'b'", "`node` is given twice"),
        ("node = 'a'", "`node` must stand under one of the headings"),
        ("[agent]\ndata = 'x'", "unknown key `data`"),
        ("[correlator]\nNode = 'a'", r"`Node` belongs under \[agent\]"),
        ("[agent]\nspool_limit_mib = '1 GiB'", "Expected `int`.*spool_limit_mib"),
        ("[agent]\nspool_limit_mib = 0", ">= 1.*spool_limit_mib"),
        ("[agent]\nspool = 5", "Expected a path.*spool"),
        ("[agent]\nspool = ''", "Expected a path.*spool"),
        ("[agent]\nspool = '~no-such-user/spool'", "no home folder.*spool"),
        ("[agent]\ncorrelator = 'head01:9750'", "must be a URL"),
        ("[agent]\ncorrelator = 'http://head01..cluster'", "must be a URL"),
        ("[agent]\nnode = gpu01", "not valid TOML.*line 2"),
    ],
)
def test_a_mistake_is_named_with_its_file(read, text, message):
    with pytest.raises(UserError, match=rf"stallscope\.toml: .*{message}"):
        read(text)


def test_another_encoding_is_refused(read):
    with pytest.raises(UserError, match="UTF-8"):
        read("[agent]", "utf-16")


@pytest.mark.parametrize(
    "line",
    [
        "correlator = 'http://me:hunter2@head01'",
        "correlator = 'http://me:hunter2/x@head01'",
        "correlator = 'http://me:hunter2'",
        "correlator = 'http://head01/?token=hunter2'",
        "password = 'hunter2'",
        "password = hunter2",
        "insecure = 'hunter2'",
    ],
)
def test_secrets_are_not_echoed(read, line):
    with pytest.raises(UserError) as refusal:
        read(f"[agent]\n{line}")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("part", ["a", ' "a.\\"b" ', "'a'", '""'])
@pytest.mark.parametrize("shape", ["{} = 1", "[{}]", "[[{}]]", "x = {{{} = 1}}"])
def test_a_key_of_too_many_parts_is_refused_before_it_is_parsed(part, shape):
    assert parse(shape.format(".".join([part] * MOST_KEY_PARTS)), "file")
    with pytest.raises(UserError, match="file, line 2: a name may have at most 32 parts"):
        parse("\n" + shape.format(".".join([part] * 5000)), "file")


def test_a_long_list_of_dotted_names_is_no_deep_key():
    hosts = ",".join(f"gpu{number}.north.example.com" for number in range(500))
    assert parse(f'# {"." * 100}\nhosts = "{hosts}"', "file") == {"hosts": hosts}
