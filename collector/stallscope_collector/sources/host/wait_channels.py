"""Classifies what a sleeping task waits for, by its wait channel: the kernel function that it sleeps in."""

import re
from enum import Enum, auto
from functools import lru_cache

HIDDEN = ("", "0")
"""What `wchan` reads for a running process, and for any process that the agent may not inspect."""

_MEMORY = re.compile(r"reclaim|swap|shrink|compact|mem_cgroup|try_charge|alloc_pages|too_many_isolated")
_FUSE = r"request_wait_answer|fuse_(simple|get_req|direct)"
_LUSTRE = r"ptlrpc|^(osc|mdc|lov|ll|cl|lu_object)_|^ldlm_(?!flock)|obd_get_(request|mod_rpc)_slot|statahead_dentry"
_BEEGFS = r"SocketTk_poll|IBVSocket_|RDMASocket_|NodeConnPool_|NoAllocBufferStore_|^Condition_(timed)?wait"
# These sleep in state S or I, as idle processes do, so only the name tells that they wait for storage.
_REMOTE_STORAGE = re.compile(f"{_FUSE}|{_LUSTRE}|{_BEEGFS}|rpc_wait|p9_client")
_STORAGE = re.compile(
    r"io_schedule|blk_|bio_|rq_qos|wbt_|folio_(wait|lock)|wait_on_(page|buffer)|lock_(page|buffer)|filemap|iomap"
    r"|mmb_sync|balance_dirty|wb_wait|d_alloc_parallel|d_wait_lookup|walk_component|open_last_lookups|iterate_dir"
    r"|jbd2|ext4|xfs|xlog|btrfs|zfs|zio_|(?<!ker)nfs|fuse|^cxi[A-Z]|gpfs"
    r"|ceph|cifs|smb|weka|[Ff]hgfs"
)
_PEER = re.compile(r"futex|sk_wait_data|sk_stream_wait|wait_woken")
_IO_URING = re.compile(r"io_cqring_wait|io_uring_enter")


class Wait(Enum):
    STORAGE = auto()
    MEMORY = auto()
    PEER = auto()
    IO_URING = auto()
    """It may wait for a socket, a timer or nothing at all, so this is no sign of storage."""
    OTHER = auto()


@lru_cache(maxsize=1024)
def classify(state: str, channel: str) -> Wait:
    # Sockets sleep in `wait_woken` too, but in state S. Lustre's requests sleep there in state I.
    if _REMOTE_STORAGE.search(channel) or (state, channel) == ("I", "wait_woken"):
        return Wait.STORAGE
    if _IO_URING.search(channel):
        return Wait.IO_URING
    if state != "D":
        return Wait.PEER if _PEER.search(channel) else Wait.OTHER
    if _MEMORY.search(channel):
        return Wait.MEMORY
    return Wait.STORAGE if _STORAGE.search(channel) else Wait.OTHER


def is_fuse(channel: str) -> bool:
    return bool(re.search(_FUSE, channel))
