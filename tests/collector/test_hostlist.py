import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallscope_collector.errors import UserError
from stallscope_collector.hostlist import compress, expand


@pytest.mark.parametrize(
    ("written", "names"),
    [
        ("", ""),
        ("gpu[098-101]", "gpu098 gpu099 gpu100 gpu101"),
        ("a[9-10,3], b  c", "a9 a10 a3 b c"),
        ("r[1-2]n[1,01]-ib", "r1n1-ib r1n01-ib r2n1-ib r2n01-ib"),
    ],
)
def test_expansion(written, names):
    assert expand(written) == names.split()


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("n[1-", "unmatched `\\[`"),
        ("n1]", "unmatched"),
        ("n[]", "write a range"),
        ("n[a-c]", "write a range"),
        ("n[3-1]", "count upwards"),
        ("n[1-999999999999]", "at most 65536"),
        ("[1-300][1-300]", "at most 65536"),
        ("n" * 300, "over 255 characters"),
    ],
)
def test_refusals(written, message):
    with pytest.raises(UserError, match=message):
        expand(written)


def test_folding():
    assert compress(["n2", "n10", "n1", "n3", "n", "r1n05-ib", "login"]) == "login,n[1-3,10],n,r1n05-ib"


@given(st.sets(st.from_regex(r"[ab]{1,2}[0-2]{0,3}(-ib)?", fullmatch=True)))
def test_folded_names_expand_to_the_same(names):
    assert sorted(expand(compress(names))) == sorted(names)
