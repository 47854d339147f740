"""The users files that the first release wrote, with `credentials` and `sql-user`, still admit their users."""

import shutil
from pathlib import Path

from click.testing import CliRunner

from stallscope_correlator.app.cli import main
from stallscope_correlator.common.security.users import Users

TOKEN = "stallscope_PJxfp0EjhHmbfKv-BteVe3NjYAsKVM3ozqa9MvWu9Qk"  # Made for this test, and valid nowhere.


def test_they_open_and_an_edit_keeps_the_other_users(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("credentials"), tmp_path / "credentials")
    for place in ("--credentials", folder), ("--users", folder / "sql-users"):
        assert CliRunner().invoke(main, ["credentials", "password", "ben", *map(str, place)], "another").exit_code == 0
    users, sql_users = Users(folder / "users"), Users(folder / "sql-users")
    assert users.with_token(TOKEN).rights == "role=writer targets=rack*"
    assert users.with_password("ada", "a password").role == "admin"
    assert sql_users.with_password("planner", "a password")
    assert users.with_password("ben", "another")
    assert sql_users.with_password("ben", "another")
