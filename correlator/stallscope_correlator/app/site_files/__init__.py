"""Writes the files with which a site starts: its configuration, its credentials and Grafana's provisioning."""

import json
import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import jinja2

from stallscope_collector import config
from stallscope_collector.address import Address
from stallscope_collector.errors import UserError
from stallscope_correlator.app.site_files import grafana
from stallscope_correlator.common.security.credentials import Credentials
from stallscope_correlator.common.settings import CorrelatorSettings

CONFIG, CREDENTIALS, AUTHORITY, GRAFANA = NAMES = "stallscope.toml", "credentials", "ca.pem", "grafana"
READERS = "doctor", "grafana", "prometheus", "viewer"
PORT, SQL_PORT = 9750, 9752

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__, "."), undefined=jinja2.StrictUndefined, trim_blocks=True
)
_TEMPLATES.filters |= {
    "toml": lambda value: json.dumps(str(value), ensure_ascii=False),
    "sh": lambda value: shlex.quote(str(value)),
}


@dataclass(frozen=True)
class Site:
    folder: Path
    servers: list[str]
    """The correlator's names. Clients are given the first."""
    nodes: list[str]
    data: Path
    slurm: str | None = None
    alertmanager: str | None = None


def write(site: Site) -> None:
    """The files are made in a temporary folder and then moved in, so that a failure leaves nothing behind."""
    if taken := [name for name in NAMES if os.path.lexists(site.folder / name)]:
        raise UserError(
            f"{site.folder} already holds {', '.join(taken)}, so nothing was written. "
            "`stallscope credentials add` adds nodes to a site"
        )
    text = _render("stallscope.toml", site)
    config.convert(config.parse(text, CONFIG)["correlator"], CorrelatorSettings, "command line")
    site.folder.mkdir(0o755, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=site.folder) as scratch:
        draft = Path(scratch)
        (draft / CONFIG).write_text(f"{text}\n", encoding="utf-8")
        (draft / CONFIG).chmod(0o644)
        _write_secrets(site, draft)
        for name in NAMES:
            (draft / name).rename(site.folder / name)


def next_steps(site: Site) -> str:
    return _render("next_steps.txt", site)


def _write_secrets(site: Site, folder: Path) -> None:
    credentials = Credentials(folder / CREDENTIALS)
    credentials.certify(list(dict.fromkeys([*site.servers, "localhost", "127.0.0.1"])))
    password = credentials.add(READERS, "reader")["grafana"]
    credentials.add(site.nodes, "writer")
    shutil.copy(credentials.ca_file, folder / AUTHORITY)
    authority = credentials.ca_file.read_text(encoding="ascii")
    grafana.write(folder / GRAFANA, Address(site.servers[0], SQL_PORT), password, authority)


def _listening_host(servers: list[str]) -> str:
    """A site that is reached only on loopback is opened to no other machine."""
    if all(Address(name, PORT).is_loopback for name in servers):
        return servers[0].replace("localhost", "127.0.0.1")
    return "::" if ":" in servers[0] else "0.0.0.0"


def _render(name: str, site: Site) -> str:
    return _TEMPLATES.get_template(f"{name}.jinja").render(
        vars(site),
        url=f"https://{Address(site.servers[0], PORT)}",
        listen=partial(Address, _listening_host(site.servers)),
        port=PORT,
        sql_port=SQL_PORT,
        commands=Path(sys.argv[0]).absolute().parent,
        dashboards=grafana.shipped(),
    )
