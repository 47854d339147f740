"""Makes, rotates and revokes the credentials in a folder. A running correlator follows."""

import secrets
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from stallscope_collector import hostlist
from stallscope_collector.errors import UserError
from stallscope_correlator.common.security import certificate_authority, secret_files, users_file
from stallscope_correlator.common.security.audit import record_command
from stallscope_correlator.common.security.certificate_authority import CertificateAuthority
from stallscope_correlator.common.security.user import Role, User
from stallscope_correlator.common.settings.security import SERVER, USERS

TOKEN_PREFIX = "stallscope_"
"""It lets a scanner recognise a token that has leaked."""
RENEW_WITHIN = timedelta(days=180)


class Credentials:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.ca_file = folder / "ca.pem"
        self.server_file = folder / SERVER
        self._ca_key = folder / "ca.key"
        self.users_path = folder / USERS

    def token_file(self, name: str) -> Path:
        return self.folder / "tokens" / Path(name).name

    def users(self) -> dict[str, User]:
        return users_file.read(self.users_path)

    def add(
        self,
        names: Iterable[str],
        role: Role | None = None,
        nodes: str | None = None,
        targets: str | None = None,
        teams: str | None = None,
    ) -> dict[str, str]:
        """Return the tokens of the names that are new. The others keep theirs, and change only in what is given."""
        self.folder.mkdir(0o750, parents=True, exist_ok=True)
        tokens, changed = {}, {}
        with users_file.editing(self.users_path, shared=True) as users:
            for name in dict.fromkeys(names):
                user = _granted(users.get(name) or User(name, role or "writer"), role, nodes, targets, teams)
                if name not in users:
                    tokens[name] = _new_token()
                    user = user.with_token(tokens[name])
                if user != users.get(name):
                    users[name] = changed[name] = user
        self._write_tokens(tokens)
        for rights in sorted({user.rights for user in changed.values()}):
            self._record(f"gave {rights} to", [name for name, user in changed.items() if user.rights == rights])
        return tokens

    def rotate(self, names: Iterable[str]) -> dict[str, str]:
        """Return a new token for each. The old ones work until they are revoked."""
        with users_file.editing(self.users_path) as users:
            tokens = {name: _new_token() for name in users_file.known(self.users_path, users, names)}
            users |= {name: users[name].with_token(token) for name, token in tokens.items()}
        self._write_tokens(tokens)
        self._record("rotated the tokens of", tokens)
        return tokens

    def set_password(self, name: str, password: str) -> None:
        self.folder.mkdir(0o750, parents=True, exist_ok=True)
        users_file.set_password(self.users_path, name, password, shared=True)
        self._record("set the password of", [name])
        self.token_file(name).unlink(missing_ok=True)

    def revoke(self, names: Collection[str], *, only_old: bool = False) -> None:
        users_file.revoke(self.users_path, names, only_old=only_old)
        self._record("revoked the old tokens of" if only_old else "revoked", names)
        for name in () if only_old else names:
            self.token_file(name).unlink(missing_ok=True)

    def certify(self, names: Sequence[str]) -> None:
        """Give the correlator a new certificate for these host names and addresses."""
        certificate_authority.alternative_names(names)
        self.folder.mkdir(0o750, parents=True, exist_ok=True)
        with users_file.editing(
            self.users_path, shared=True
        ):  # Its lock keeps two commands from making two authorities.
            now = datetime.now(UTC)
            secret_files.replace(self.server_file, self._authority(now).certify(names, now), shared=True)
        self._record("made a certificate for", names)

    def renew(self, names: Sequence[str]) -> list[str]:
        """Certify only if the certificate lacks a name or ends soon. Return the new one's names, or none."""
        wanted, held = certificate_authority.host_names(names), []
        if self.server_file.exists():
            held = certificate_authority.certified_names(self.server_file)
            lasts = certificate_authority.expiry(self.server_file) - datetime.now(UTC)
            if set(wanted) <= set(held) and lasts > RENEW_WITHIN:
                return []
            CertificateAuthority.load(self.ca_file, self._ca_key)  # Clients would not trust a new authority.
        self.certify(both := list(dict.fromkeys(held + wanted)))
        return both

    def _authority(self, now: datetime) -> CertificateAuthority:
        if self.ca_file.exists() or self._ca_key.exists():
            return CertificateAuthority.load(self.ca_file, self._ca_key)
        made = CertificateAuthority.new(now)
        secret_files.replace(self._ca_key, certificate_authority.key_pem(made.key))
        secret_files.replace(self.ca_file, certificate_authority.certificates_pem(made.chain))
        self.ca_file.chmod(0o644)
        return made

    def _write_tokens(self, tokens: dict[str, str]) -> None:
        for name, token in tokens.items():
            self.token_file(name).parent.mkdir(0o700, exist_ok=True)
            secret_files.replace(self.token_file(name), f"{token}\n".encode())

    def _record(self, action: str, names: Iterable[str]) -> None:
        record_command(self.folder, f"{action} {hostlist.compress(names)}")


def _granted(user: User, role: Role | None, nodes: str | None, targets: str | None, teams: str | None) -> User:
    users_file.check_name(user.name, user.role)
    if role and role != user.role:  # Those who have had its token may not be trusted with the new role.
        raise UserError(f"{user.name} has the role {user.role}: revoke it before you add it as {role}")
    if (nodes or targets) and user.role != "writer":
        raise UserError(f"only a writer has nodes and targets, and {user.name} has the role {user.role}")
    if teams and user.role != "owner":
        raise UserError(f"only an owner has teams, and {user.name} has the role {user.role}")
    if teams is not None:
        listed = [team.strip() for team in teams.split(",") if team.strip()]
        if spaced := [team for team in listed if len(team.split()) > 1]:
            raise UserError(f"separate teams with commas, not as in {spaced[0]!r}")
        user = replace(user, teams=",".join(listed))
    return replace(user, nodes=_normalised(nodes, user.nodes), targets=_normalised(targets, user.targets))


def _normalised(hosts: str | None, otherwise: str) -> str:
    return otherwise if hosts is None else hostlist.compress(hostlist.expand(hosts))


def _new_token() -> str:
    return TOKEN_PREFIX + secrets.token_urlsafe(32)
