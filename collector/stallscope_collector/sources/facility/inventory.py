"""Reads the inventory of out-of-band targets. Each becomes a source of its own, on its own schedule."""

import errno
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from stallscope_collector import config, hostlist, plugins
from stallscope_collector.errors import UserError
from stallscope_collector.machine import Machine
from stallscope_collector.sources import AbsentError, Readings, SharedState, Source, SourceError, SourceOptions
from stallscope_collector.sources.facility.inventory_secrets import for_recording, refuse_secrets
from stallscope_collector.sources.facility.target import Target, TargetPoller

KIND = "inventory"
MOST_TARGETS = 4096
STARTS_PER_S = 20  # A first poll costs ten times a later one. Started together, they would time out.
Protocols = Mapping[str, type[TargetPoller[Any]]]


class _Document(msgspec.Struct):
    defaults: dict[str, Any] = {}
    target: list[dict[str, Any]] = []


class TargetInventory(Source):
    name = "targets"
    period_s = 5
    patience_s = 30

    class Options(SourceOptions, frozen=True):
        inventory: Path | None = None

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._loaded = False

    def sample(self, machine: Machine, tick: int) -> Readings:
        if not (path := self.findings.options[self.name].inventory):
            raise AbsentError(
                "no BMCs or PDUs to poll; on a management host, set `inventory` in [agent.sources.targets]"
            )
        if not self._loaded:
            protocols = {each.protocol: each for each in plugins.collect(__package__, "PROTOCOL")}
            try:
                targets = _load(machine, path, protocols)
            except (OSError, UserError) as error:
                raise SourceError(
                    f"no target is polled until this is mended: {getattr(error, 'strerror', error)}"
                ) from error
            pollers = [protocols[target.protocol](self.findings, target) for target in targets]
            for place, poller in enumerate(pollers):
                poller.start_after(place // STARTS_PER_S)
            self.findings.devices.update({poller.name: poller for poller in pollers})
            self._loaded = True
        return iter(())


def _load(machine: Machine, path: Path, protocols: Protocols) -> list[Target]:
    """The text is never recorded, only the values of an inventory that has passed every check."""
    checked: list[Target] = []

    def live() -> dict[str, Any]:
        try:
            values = config.parse(path.read_text(encoding="utf-8-sig", errors="replace"), str(path))
            checked.extend(_targets(values, path, protocols))
        except OSError as error:
            raise OSError(error.errno, f"cannot read the inventory {path}: {error.strerror}") from None
        except UserError as error:
            raise OSError(errno.EINVAL, str(error)) from None
        return dict(for_recording(values))

    recorded = machine.consult(KIND, str(path), dict[str, Any], live)
    return checked or _targets(recorded, path, protocols)


def _targets(parsed: dict[str, Any], path: Path, protocols: Protocols) -> list[Target]:
    refuse_secrets(parsed, str(path))
    document = config.convert(parsed, _Document, str(path))
    defaults = config.match_names(document.defaults, protocols, f"{path}: write [defaults.PROTOCOL]: ", "protocol")
    for protocol, table in defaults.items():
        defaults[protocol] = _keys(table, protocols[protocol], f"{path}: [defaults.{protocol}]")
    targets: dict[str, Target] = {}
    for number, table in enumerate(document.target, start=1):
        lowered = {key.lower(): value for key, value in table.items()}
        place = f"{path}: target {lowered.get('name') or number}"
        if "protocol" not in lowered:
            raise UserError(f"{place}: needs `protocol`, which is one of {', '.join(protocols)}")
        (protocol,) = config.match_names({str(lowered["protocol"]): None}, protocols, f"{place}: ", "protocol")
        values = defaults.get(protocol, {}) | _keys(table, protocols[protocol], place) | {"protocol": protocol}
        for each in _expanded(values, place):
            target = _with_full_paths(path, config.convert(each, protocols[protocol].Keys, place))
            if targets.setdefault(target.name, target) is not target:
                raise UserError(f"{place}: the name `{target.name}` is used twice")
            if len(targets) > MOST_TARGETS:
                raise UserError(f"{place}: one agent polls at most {MOST_TARGETS} targets")
    if not targets:
        raise UserError(f"{path}: holds no [[target]]")
    return list(targets.values())


def _keys(table: object, protocol: type[TargetPoller[Any]], place: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise UserError(f"{place} must be a table")
    return config.match_names(table, protocol.Keys.__struct_fields__, f"{place}: ", "key")


def _expanded(values: dict[str, Any], place: str) -> Iterator[dict[str, Any]]:
    """One table for each name in `gpu[01-64]`, with that name in place of `{name}`."""
    if not isinstance(pattern := values.get("name"), str):
        raise UserError(f"{place}: needs a `name`, in quotes")
    try:
        names = hostlist.expand(pattern, MOST_TARGETS) if "[" in pattern or "]" in pattern else [pattern]
    except UserError as error:
        raise UserError(f"{place}: {error}") from None
    if len(names) > 1 and "{name}" not in str(values.get("address")):
        raise UserError(f"{place}: a range of names needs `{{name}}` in its `address`")
    for name in names:
        filled = {key: each.replace("{name}", name) for key, each in values.items() if isinstance(each, str)}
        yield values | filled | {"name": name}


def _with_full_paths(inventory: Path, target: Target) -> Target:
    paths = {key: value for key, value in msgspec.structs.asdict(target).items() if isinstance(value, Path)}
    return msgspec.structs.replace(target, **{key: inventory.parent / value for key, value in paths.items()})


SOURCE = TargetInventory
