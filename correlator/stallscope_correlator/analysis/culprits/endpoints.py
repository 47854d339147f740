"""Names the object store that a job waits for. Jobs that name the same one become one incident."""

import re

from stallscope_correlator.analysis.culprits.blame import Blame
from stallscope_correlator.analysis.culprits.shared_part import Trouble

THE_REST = "other"
"""The agent's name for all but a job's busiest endpoints."""
LOOPBACK = re.compile(r"127\.|\[?::1\]?:\d+$")


def blame(trouble: Trouble, votes: float) -> Blame:
    """The nodes only wait for it, so none of them is the part at fault."""
    devices = trouble.devices
    endpoint: str = devices.rows["endpoint"][trouble.own[0]]
    nodes = sorted({devices.nodes[row] for row in trouble.own})
    if endpoint == THE_REST or not trouble.lies_in((devices.rows["endpoint"] == endpoint).to_numpy()):
        return Blame(name="at several addresses")
    if LOOPBACK.match(endpoint):  # Each node has its own.
        return Blame(nodes=nodes, name=f"{endpoint} on its own node")
    return Blame("endpoint", endpoint, nodes, endpoint, votes)
