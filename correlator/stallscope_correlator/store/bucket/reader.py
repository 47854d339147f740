"""Reads the manifest of one prefix, or joins the manifests of all the prefixes in a folder of the bucket."""

import logging
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from msgspec.structs import replace

from stallscope_collector.errors import UserError
from stallscope_correlator.common.settings.bucket import FOLDER_NAME
from stallscope_correlator.store import manifest
from stallscope_correlator.store.manifest import NAME, VERSION, Manifest
from stallscope_correlator.store.origin import PARALLEL_REQUESTS, Bucket

MAX_LAG_S = 60

log = logging.getLogger(__name__)


def read(bucket: Bucket) -> Manifest:
    return replace(_manifest_in(bucket, "") or joined(_members(bucket)), origin=bucket, remote=True)


def joined(members: dict[str, Manifest]) -> Manifest:
    """Ranges use a resolution that all still have. Results end where the slowest does, unless it is far behind."""
    every = members.values()
    analysed = [each.analysed_until for each in every if each.analysed_until]
    dotted = [each.dotted_nodes for each in every]
    nodes = Counter(node for each in every for node in each.latest)
    if twice := [node for node, times in nodes.items() if times > 1]:
        _warn_once(min(twice))
    return Manifest(
        VERSION,
        loose=[replace(file, path=f"{name}/{file.path}") for name, each in members.items() for file in each.loose],
        indexes=[replace(one, path=f"{name}/{one.path}") for name, each in members.items() for one in each.indexes],
        latest={node: max(each.latest.get(node, 0) for each in every) for node in nodes},
        dotted_nodes=None if None in dotted else tuple(node for each in dotted for node in each or ()),
        analysed_until=min((until for until in analysed if until >= max(analysed) - MAX_LAG_S), default=None),
        raw_from=max(each.raw_from for each in every),
        minutes_from=max(each.minutes_from for each in every),
        removals=tuple(removal for each in every for removal in each.removals),
        members=tuple(members),
    )


def _members(bucket: Bucket) -> dict[str, Manifest]:
    names = sorted(name for name in bucket.objects().folders() if re.fullmatch(FOLDER_NAME, name))
    with ThreadPoolExecutor(PARALLEL_REQUESTS, "fleet") as pool:
        found = pool.map(partial(_manifest_in, bucket), (f"{name}/" for name in names))
        members = {name: each for name, each in zip(names, found, strict=True) if each}
    if not members:
        raise UserError(f"no correlator has {bucket.url}, or a folder directly in it, as `url` in [correlator.bucket]")
    return members


def _manifest_in(bucket: Bucket, folder: str) -> Manifest | None:
    try:
        return manifest.decode(bucket.read(folder + NAME), f"{bucket.url}/{folder}".removesuffix("/"))
    except FileNotFoundError:
        return None


@cache
def _warn_once(node: str) -> None:
    log.warning("several correlators have heard from a node called %s; its rows count as those of one machine", node)
