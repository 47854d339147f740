import pytest

from stallscope_collector.sources.host.wait_channels import Wait, classify


@pytest.mark.parametrize(
    ("state", "channel", "wait"),
    [
        ("D", "folio_wait_bit_common", Wait.STORAGE),
        ("D", "nfs_wait_on_request", Wait.STORAGE),
        ("D", "cxiWaitEventWait", Wait.STORAGE),
        ("S", "request_wait_answer", Wait.STORAGE),
        ("S", "ptlrpc_set_wait", Wait.STORAGE),
        *(("I", name, Wait.STORAGE) for name in ("osc_extent_wait", "osc_enter_cache", "obd_get_mod_rpc_slot")),
        *(("S", name, Wait.STORAGE) for name in ("ldlm_completion_ast", "obd_get_request_slot", "SocketTk_poll")),
        ("D", "__IBVSocket_waitForRecvCompletionEvent", Wait.STORAGE),
        pytest.param("I", "wait_woken", Wait.STORAGE, id="a request of Lustre"),
        pytest.param("S", "wait_woken", Wait.PEER, id="a socket"),
        pytest.param("S", "ldlm_flock_completion_ast", Wait.OTHER, id="another process holds a lock"),
        ("S", "io_cqring_wait", Wait.IO_URING),
        ("D", "mem_cgroup_handle_over_high", Wait.MEMORY),
        ("S", "futex_wait_queue", Wait.PEER),
        pytest.param("S", "fuse_dev_do_read", Wait.OTHER, id="an idle FUSE server"),
        pytest.param("D", "kernfs_dop_revalidate", Wait.OTHER, id="sysfs is not NFS"),
        pytest.param("D", "cxi_cq_alloc", Wait.OTHER, id="Slingshot is not GPFS"),
        ("D", "0", Wait.OTHER),
    ],
)
def test_classify(state, channel, wait):
    assert classify(state, channel) is wait
