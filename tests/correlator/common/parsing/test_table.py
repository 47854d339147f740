import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallscope_collector.errors import UserError
from stallscope_correlator.common.parsing.column_names import ColumnNames
from stallscope_correlator.common.parsing.table import LONGEST_LINE, Sheet

WORDS = ColumnNames({"job": "jobid id", "name": "jobname", "gpus": "gpus"})


def sheet(text):
    return Sheet(io.StringIO(text, newline=None), "jobs.csv", WORDS, ["jobname"])


def rows(text):
    return [(row.line, row.fault or row.cells) for row in sheet(text).rows()]


@pytest.mark.parametrize(
    "text",
    [
        "job_id,job_name,gpus\n1,a b,8\n",
        "JOB ID ; Job Name ; GPUs (held)\r\n1 ; a b ; 8\r\n;;\r\n",
        "sep=\t\nJobs, by id\n\nJobID\tJobName\tGPUs\n\n1\ta b\t8",
        '# exported today\n"id", "jobname", "gpus"\n"1", "a b", "8"\nid,jobname,gpus\n',
        "JobID|#JobName|#GPUs\n1|#a b|#8\n",
        "JobID  JobName GPUs\n----- -------- ----\n1          a b    8\n",
    ],
)
def test_every_way_of_saving_gives_the_same_cells(text):
    table = sheet(text)
    assert table.columns == {"job": 0, "name": 1, "gpus": 2}
    assert [row.cells for row in table.rows()] == [["1", "a b", "8"]]


def test_a_row_keeps_the_number_of_its_first_line():
    assert rows('id,jobname\n\n1,"two\nlines"\n2,b\n') == [(3, ["1", "two\nlines"]), (5, ["2", "b"])]


def test_an_open_quote_or_a_surplus_cell_spoils_only_its_own_row():
    [(_, quote), second, (_, surplus), fourth] = rows('id,jobname\n1,"open\n2,b\n3,c,d\n4\n')
    assert (second, fourth) == ((3, ["2", "b"]), (5, ["4", ""]))
    assert "quote is not closed" in quote
    assert "3 cells under 2 headings" in surplus


def test_unquoted_text_may_hold_the_separator_or_a_line_break():
    assert rows('JobID|JobName|GPUs\n1|a|"b|8\n2|c\nd|4\n3|cut\n4|e|1\n') == [
        (2, ["1", 'a|"b', "8"]),
        (3, ["2", "c\nd", "4"]),
        (5, "only 2 of 3 cells"),
        (6, ["4", "e", "1"]),
    ]


def test_a_chosen_heading_loses_its_usual_role():
    words = ColumnNames({"job": "id", "name": "name"}, {"name": "ID"})
    assert words.find(["id", "name"]) == {"name": 0}


@pytest.mark.parametrize(
    ("text", "message"),
    [("\n\n", "holds no table"), ("i\0d\0", "UTF-8"), ("id\n" + "x" * (LONGEST_LINE + 1), "line 2: a line may hold")],
    ids=["empty", "utf-16", "long"],
)
def test_what_is_no_table_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        rows(text)


@given(st.sampled_from(",;|"), st.text(',;|"\n a-#'))
def test_any_text_gives_full_rows_or_faults(separator, body):
    assert all(row.fault or len(row.cells) == 2 for row in sheet(f"id{separator}gpus\n{body}").rows())
