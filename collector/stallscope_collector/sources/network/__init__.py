"""Sources that read Ethernet, RDMA and TCP counters, and InfiniBand switches."""
