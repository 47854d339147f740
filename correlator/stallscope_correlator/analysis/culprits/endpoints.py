"""Names the object store that a job waits for. Jobs that name the same one become one incident."""

import re

from stallscope_correlator.analysis.culprits.blame import Blame
from stallscope_correlator.analysis.culprits.shared_part import Anomaly

THE_REST = "other"
"""The agent's name for all but a job's busiest endpoints."""
LOOPBACK = re.compile(r"127\.|\[?::1\]?:\d+$")


def blame(anomaly: Anomaly, votes: float) -> Blame:
    """The nodes only wait for it, so none of them is the part at fault."""
    devices = anomaly.devices
    endpoint: str = devices.rows["endpoint"][anomaly.own[0]]
    nodes = sorted({devices.nodes[row] for row in anomaly.own})
    if endpoint == THE_REST or not anomaly.lies_in((devices.rows["endpoint"] == endpoint).to_numpy()):
        return Blame(name="at several addresses")
    if LOOPBACK.match(endpoint):  # Each node has its own.
        return Blame(nodes=nodes, name=f"{endpoint} on its own node")
    return Blame("endpoint", endpoint, nodes, endpoint, votes)
