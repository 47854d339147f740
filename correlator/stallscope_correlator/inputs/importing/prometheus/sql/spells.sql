-- Three or more minutes on end in which a job fell short, with its signals then and normally.
SELECT
    id, pace, spell, min(t) AS start, max(t) + 60 AS "end", max(gpus) AS gpus, avg(loss) AS loss,
    sum(loss * gpus) * 60 AS lost_gpu_s, bool_or(on_demand) AS on_demand, max(nodes) AS nodes,
    if(any_value(level) IS NULL, NULL, any_value(measure)) AS measure,
    {
        busy: avg(minutes.busy), power_w: avg(minutes.power_w), clock_mhz: avg(minutes.clock_mhz),
        limit_w: avg(minutes.limit_w), pcie_width: avg(minutes.pcie_width), io_pressure: avg(minutes.io_pressure),
        cpu_pressure: avg(minutes.cpu_pressure), memory_pressure: avg(minutes.memory_pressure),
        resent: avg(minutes.resent), transmit_wait: avg(minutes.transmit_wait), rdma_mbit: avg(minutes.rdma_mbit),
        sm: avg(sm), slowest_c: avg(slowest_c), hot: avg(hot), braked: avg(braked),
        damaged: arg_min(was_damaged, t)::DOUBLE
    } AS now,
    any_value(normals) AS normal,
    arg_min_null(last_xid, t) AS xid,
    mode(slowest_gpu ORDER BY t) AS slowest_gpu,
    if(arg_min(was_damaged, t) = 1, arg_min(damaged_gpu, t), mode(faulty_gpu ORDER BY t)) AS faulty_gpu,
    mode(pressed_node ORDER BY t) AS pressed_node
FROM minutes LEFT JOIN normals USING (id)
WHERE pace <> 'startup'
GROUP BY id, pace, spell
HAVING count(*) >= 3
ORDER BY id, start
