"""The node names that a store knows, as `NodeNames` and as the SQL macro `short_name`."""

from collections.abc import Iterable
from functools import lru_cache

import polars as pl

from stallscope_collector.clock import DAY
from stallscope_correlator.common.node_names import DOMAIN, NodeNames
from stallscope_correlator.store.database import Snapshot, text

NAMING_TABLES = ("node_states", "grants", "wiring", "imported_gpus")


def known(snapshot: Snapshot, also: Iterable[str] = ()) -> NodeNames:
    """Agents that have reported lately come first, so that a short name follows an agent to a new domain."""
    heard = {node: time for node, time in snapshot.manifest.latest.items() if "." in node}
    since = snapshot.manifest.newest - DAY
    lately = frozenset(node for node, time in heard.items() if time >= since)
    return _node_names(frozenset([*heard, *_recorded(snapshot), *also]), lately)


def macro(snapshot: Snapshot, temporary: bool = False) -> str:
    """The statement that creates `short_name`. It holds only constants, so that a lambda can call it too."""
    names, host = known(snapshot), rf"regexp_replace(lower(node), '{DOMAIN}', '\1')"
    whole, short = "lower(node)", host
    if completions := names.completions:
        completed = f"string_split({text(chr(10).join(completions.values()))}, chr(10))"
        whole = f"coalesce({completed}[{_position(whole, completions)} + 1], {whole})"
    if names.ambiguous:
        short = f"CASE WHEN {_position(host, sorted(names.ambiguous))} IS NULL THEN {host} ELSE {whole} END"
    if not completions:  # Most names have no domain, and the pattern is slow.
        short = f"CASE WHEN contains(node, '.') THEN {short} ELSE lower(node) END"
    return f"CREATE OR REPLACE {'TEMP ' if temporary else ''}MACRO short_name(node) AS {short}"


def remember(snapshot: Snapshot, nodes: pl.Series) -> None:
    """Add the nodes of new records to a manifest that is being changed."""
    snapshot.manifest.dotted_nodes = tuple(sorted({*_recorded(snapshot), *_dotted(nodes.to_frame("node").lazy())}))


_node_names = lru_cache(4)(NodeNames)


def _recorded(snapshot: Snapshot) -> Iterable[str]:
    if snapshot.manifest.dotted_nodes is not None:
        return snapshot.manifest.dotted_nodes
    files = (file for table in NAMING_TABLES for file in snapshot.files(table))
    return {name for file in files for name in _dotted(snapshot.scan(file))}


def _dotted(rows: pl.LazyFrame) -> list[str]:
    return (
        rows.select("node").unique().filter(pl.col("node").str.contains(".", literal=True)).collect()["node"].to_list()
    )


def _position(value: str, among: Iterable[str]) -> str:
    """From 0, or null. A cast to an enum is a hash look-up, whereas a list or a map would be searched for each row."""
    return f"enum_code(try_cast({value} AS ENUM({', '.join(map(text, among))})))"
