import pytest

from stallscope_correlator.serving.web import html, paths


@pytest.mark.parametrize(
    ("job", "path"),
    [
        ("team/train", "jobs/team/train?attempt=5"),
        ("pid:7 ?#%", "jobs/pid%3A7%20%3F%23%25?attempt=5"),
        ("../x", "jobs?job=..%2Fx&attempt=5"),
        ("/x", "jobs?job=%2Fx&attempt=5"),
    ],
)
def test_a_link_to_a_job_survives_browsers_and_proxies(job, path):
    assert paths.job(job, cluster=None, attempt=5) == path


def test_a_runbook_is_markdown_without_markup_of_its_own():
    page = html.render("runbook", html.PageFrame("../"), page="# Heat\n\n<b>x</b> `nvidia-smi -i <UUID>`")

    assert "<h1>Heat</h1>\n<p>&lt;b&gt;x&lt;/b&gt; <code>nvidia-smi -i &lt;UUID&gt;</code></p>" in page
