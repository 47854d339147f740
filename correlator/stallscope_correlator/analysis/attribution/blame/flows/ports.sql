-- Traffic through the ports in `members`.

CREATE OR REPLACE TEMP VIEW flows AS
SELECT node, t, tx_kib + rx_kib AS amount
FROM rdma_port SEMI JOIN members ON members.part = rdma_port.node || '/' || rdma_port.device
