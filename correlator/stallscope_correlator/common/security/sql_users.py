"""Edits the file that `[correlator.sql] users` names, whose users may log in to the SQL port and nothing else."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from stallscope_correlator.common.security import users_file
from stallscope_correlator.common.security.user import User


@dataclass(frozen=True)
class SqlUsers:
    users_path: Path

    def users(self) -> dict[str, User]:
        return users_file.read(self.users_path)

    def set_password(self, name: str, password: str) -> None:
        users_file.set_password(self.users_path, name, password)

    def revoke(self, names: Iterable[str], *, only_old: bool = False) -> None:
        users_file.revoke(self.users_path, names, only_old=only_old)
