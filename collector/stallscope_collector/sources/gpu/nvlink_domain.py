"""Names an NVLink domain as Kubernetes' label `nvidia.com/gpu.clique` does."""

from uuid import UUID


def name(cluster_uuid: str | None, clique: int | None) -> str | None:
    """None where NVLink ends at the node: all such nodes report a UUID of zeros."""
    try:
        cluster = UUID(cluster_uuid or "")
    except ValueError:
        return None
    return f"{cluster}.{clique}" if cluster.int and clique is not None else None
