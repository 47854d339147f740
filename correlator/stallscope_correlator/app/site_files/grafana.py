"""Writes Grafana's provisioning files for one site, from those that ship with the dashboards."""

import shutil
import sys
from pathlib import Path

import yaml

from stallscope_collector.address import Address
from stallscope_collector.errors import UserError

FOLDERS = (Path(__file__).parents[4] / "dashboards", Path(sys.prefix) / "share/stallscope/dashboards")
"""In a checkout, and where the wheel puts them."""
DATA_SOURCE = "datasources/stallscope.yaml"


def shipped() -> Path:
    for folder in FOLDERS:
        if (folder / "provisioning" / DATA_SOURCE).exists():
            return folder
    raise UserError(f"the dashboards are not in {FOLDERS[-1]}: install stallscope in a virtual environment")


def write(folder: Path, sql_port: Address, password: str, authority: str) -> None:
    shutil.copytree(shipped() / "provisioning", folder)
    folder.chmod(0o700)
    document = yaml.safe_load((folder / DATA_SOURCE).read_bytes())
    [source] = document["datasources"]
    source["url"] = str(sql_port)
    source["jsonData"] |= {"sslmode": "verify-full", "tlsConfigurationMethod": "file-content"}
    source["secureJsonData"] = {"password": password, "tlsCACert": authority}
    (folder / DATA_SOURCE).chmod(0o600)
    (folder / DATA_SOURCE).write_text(yaml.safe_dump(document, sort_keys=False), encoding="utf-8")
