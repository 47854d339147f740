"""Raw messages, well formed and not."""

import random
import socket
import struct
from contextlib import suppress

import pytest

from stallscope_correlator.serving.sql_port import statements
from stallscope_correlator.serving.sql_port.login import CANCEL, GSS, TLS
from stallscope_correlator.serving.sql_port.protocol import LARGEST_MESSAGE
from tests.support.logs import forget_earlier_tests
from tests.support.postgres import RUNAWAY, STARTUP, damaged, kinds, message, raw_client, states

NONE, SYNC = b"\0\0", message(b"S")


def query(sql):
    return message(b"Q", sql)


def parse(sql, *oids, name=""):
    return message(b"P", name, sql, struct.pack(f"!h{len(oids)}i", len(oids), *oids))


def bind(*values, portal="", binary=False):
    cells = b"".join(struct.pack("!i", len(value)) + value for value in values)
    return message(b"B", portal, "", struct.pack("!hhh", 1, binary, len(values)), cells, NONE)


def execute(portal="", most=0):
    return message(b"E", portal, struct.pack("!i", most))


@pytest.fixture
def client(url):
    with raw_client(url) as client:
        client.replies()
        yield client


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" ; -- a;\n /* ; */ ;", []),
        ("-- why\nSELECT ';'';', \";\"; begin", ["SELECT ';'';', \";\"", "begin"]),
        (r"SELECT e'\';', 'a\'; x", [r"SELECT e'\';', 'a\'", "x"]),
        ("SELECT $a$;$$;$a$, $1, a$b$; x -- it's", ["SELECT $a$;$$;$a$, $1, a$b$", "x -- it's"]),
        ("SELECT 'open; x", ["SELECT 'open; x"]),
    ],
)
def test_statements_end_at_semicolons_outside_quotes_and_comments(text, expected):
    assert statements.split(text) == expected


def test_every_result_is_tagged_select_and_an_error_ends_the_message(client):
    replies = client.ask(query("BEGIN; DESCRIBE SELECT 1; SHOW TimeZone; SELECT nothing; SELECT 2"))
    assert kinds(replies) == "CTDCTDCEZ"
    assert [body for kind, body in replies if kind in b"CZ"] == [b"BEGIN\0", b"SELECT 1\0", b"SELECT 1\0", b"T"]
    assert client.ask(query("COMMIT")) == [(b"C", b"COMMIT\0"), (b"Z", b"I")]
    assert kinds(client.ask(query(";"))) == "IZ"


def test_set_warns_that_it_changes_nothing(client):
    assert kinds(client.ask(query("SET TIME ZONE 'Asia/Tokyo'"))) == "NCZ"
    assert kinds(client.ask(query("SET extra_float_digits = 3"))) == "CZ"


def test_an_error_skips_to_sync(client):
    assert kinds(client.ask(parse("selec"), bind(), execute(), parse("SELECT 1"), bind(), execute(), SYNC)) == "12EZ"
    assert kinds(client.ask(parse("SELECT 1"), bind(), execute(), SYNC)) == "12DCZ"


def test_a_portal_is_read_in_pieces_until_another_query_starts(client):
    pieces = execute(most=2), execute(most=2), execute(most=2)
    assert kinds(client.ask(parse("FROM range(5)"), bind(), *pieces, SYNC)) == "12DDsDDsDCZ"
    both = bind(portal="a"), bind(portal="b"), execute("a", 1), execute("b", 1), execute("a", 1)
    replies = client.ask(parse("FROM range(900_000)"), *both, SYNC)
    assert (kinds(replies), states(replies)) == ("122DsDsEZ", ["0A000"])


@pytest.mark.parametrize(
    ("messages", "state"),
    [
        ([message(b"Q", b"SELECT '\xff'\0")], "22021"),
        ([message(b"Q", b"SELECT 1")], "08P01"),
        ([query("SELECT 1;" * 101)], "54000"),
        ([query("SELECT " + "1 + " * 900 + "1")], "54001"),
        ([parse("SELECT 1; SELECT 2"), SYNC], "42601"),
        ([parse("SELECT $99999"), SYNC], "54000"),
        ([bind(), SYNC], "26000"),
        ([execute("none"), SYNC], "34000"),
        ([parse("SELECT $1"), bind(), SYNC], "08P01"),
        ([parse("SELECT $1", 23), bind(b"one"), execute(), SYNC], "22023"),
        ([parse("SELECT $1", 23), bind(b"\1", binary=True), execute(), SYNC], "22023"),
        ([parse("SELECT $1", 600), bind(b"\1", binary=True), execute(), SYNC], "22023"),
        ([*(parse("SELECT 1" + " + 1" * 200_000, name=str(each)) for each in range(11)), SYNC], "54000"),
    ],
)
def test_a_bad_message_gets_its_state_and_the_session_goes_on(client, messages, state):
    assert states(client.ask(*messages)) == [state]
    assert kinds(client.ask(query("SELECT 1"))) == "TDCZ"


@pytest.mark.parametrize(
    ("greeting", "state"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "54000"),
        (message(b"", struct.pack("!hh", 2, 0)), "0A000"),
        (message(b"", struct.pack("!hh", 3, 0), ""), "28000"),
        (STARTUP + b"Q" + struct.pack("!i", LARGEST_MESSAGE + 5), "54000"),
        (STARTUP + b"Q" + struct.pack("!i", 3), "08P01"),
        (STARTUP + message(b"F"), "08P01"),
    ],
)
def test_what_cannot_be_followed_ends_the_connection(url, greeting, state):
    with raw_client(url, greeting) as client:
        assert states(client.replies(until=None)) == [state]


def test_a_newer_client_is_told_what_the_port_lacks(url):
    with raw_client(url, message(b"", struct.pack("!i", GSS)) + message(b"", struct.pack("!i", TLS))) as client:
        assert client.socket.recv(1) + client.socket.recv(1) == b"NN"
        replies = client.ask(message(b"", struct.pack("!hh", 3, 2), "user", "a", "_pq_.new", "on", ""))
        assert (replies[0], replies[-1]) == ((b"v", struct.pack("!hhi", 3, 0, 1) + b"_pq_.new\0"), (b"Z", b"I"))


def test_only_the_right_key_cancels(url):
    def cancel(key):
        with raw_client(url, message(b"", struct.pack("!i", CANCEL), key)) as canceller:
            canceller.replies()

    with raw_client(url) as client:
        key = dict(client.replies())[b"K"]
        client.ask(parse("SELECT sleep_ms(300)"), message(b"H"), bind(), execute(), SYNC, until=b"1")
        cancel(key[:4] + bytes(4))
        assert kinds(client.replies()) == "2DCZ"
        client.ask(parse(RUNAWAY), message(b"H"), bind(), execute(), SYNC, until=b"1")
        cancel(key)
        assert [body for kind, body in client.replies() if kind == b"E" and b"C57014\0Mthe query was cancelled" in body]
        assert kinds(client.ask(query("SELECT 1"))) == "TDCZ"


def test_damaged_conversations_never_break_the_port(url, client, caplog):
    array = struct.pack("!7i", 1, 0, 23, 1, 1, 4, 7)
    numeric, moment = struct.pack("!5H", 1, 0, 0, 2, 12), struct.pack("!q", 10**15)
    session = [
        query("BEGIN; SELECT 'a', 1.5 -- b"),
        *(
            parse("SELECT $1, $2, $3", 1007, 1700, 1184),
            message(b"D", b"S", ""),
            bind(array, numeric, moment, binary=True),
        ),
        *(message(b"D", b"P", ""), execute(most=1), SYNC),
        *(parse("SELECT $1, $2", 1009, 1700), bind(b'{a,"b"}', b"1e5"), execute(), message(b"C", b"S", ""), SYNC),
    ]
    dice, seen = random.Random(6), set()
    forget_earlier_tests(caplog)
    for _ in range(150):
        sent = damaged([STARTUP, *session], dice)
        with raw_client(url, sent) as fuzzer, suppress(ConnectionError):
            fuzzer.socket.shutdown(socket.SHUT_WR)
            seen.update(states(fuzzer.replies(until=None)))

    assert {"08P01", "22021", "22023", "42601", "54000"} <= seen
    assert not seen & {"XX000", "53200"}
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []
    assert kinds(client.ask(query("SELECT 1"))) == "TDCZ"
