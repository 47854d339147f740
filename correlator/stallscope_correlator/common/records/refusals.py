"""Nodes whose agents run, but whose batches the correlator refuses."""

from typing import ClassVar

from stallscope_correlator.common.records import Record


class RefusedNode(Record, frozen=True, kw_only=True):
    """It lasts for as long as the node's batches get HTTP 403."""

    table: ClassVar = "refused_nodes"
    key: ClassVar = ("node", "start_time")

    node: str
    reason: str
    """Why, and how to allow it."""


RECORDS = (RefusedNode,)
