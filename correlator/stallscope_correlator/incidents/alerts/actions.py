"""The next step for each cause: for on-call, and for the owner of a job."""

OWNER_ACTIONS = {
    "underused": "Give the GPUs more work at a time, such as larger batches, or ask for fewer GPUs.",
    "startup": "Shorten the start: cache the image, the data index and compiled kernels, or run longer jobs.",
    "cpu": "Give the job more CPUs or loader workers, or find what else runs on its CPUs.",
    "memory": "Ask for more memory, or hold fewer batches in it.",
    "checkpoint": "Write checkpoints less often, in shards, or in the background.",
    "imbalance": "Spread the work evenly over the ranks.",
    "hang": "Set a timeout on collectives, so that a hang ends the job and it can restart from a checkpoint.",
    "idle": "End the job when it no longer needs its GPUs.",
    "storage": "Read ahead, pack small files into large ones, or copy the data to a local disk first.",
    "network": "Send less for each step, as with gradient accumulation, or overlap communication with computing.",
}
"""Storage and the network are the owner's to change only where the waiting is chronic."""
ACTIONS = {
    "storage": "Check the file system's servers and the network to them. Do not drain its clients.",
    "network": "Check that part of the fabric for congestion and bad links. Do not drain the nodes that wait.",
    "thermal": "Check the cooling of these nodes: air, fans, pumps and coolant.",
    "power": "Check the feed, its breakers and its power caps.",
    "hardware": "Look for what these nodes share, such as a driver or firmware that has just changed.",
    "cpu": OWNER_ACTIONS["cpu"],
    "memory": OWNER_ACTIONS["memory"],
    "checkpoint": "Write checkpoints in shards or in the background, and check the file system that takes them.",
    "imbalance": OWNER_ACTIONS["imbalance"],
    "straggler": "Find the slow rank in the job's own step times.",
    "hang": "Take each rank's stack, then restart the job from its last checkpoint.",
    "idle": OWNER_ACTIONS["idle"],
    "unknown": "Compare the job's layers over time. What was not measured is the place to look.",
    "overload": "Add replicas, or limit the rate of requests. Its GPUs work as usual, so do not drain its node.",
    "unmeasured": "Check that the nodes are up, then their agents and the way to the correlator.",
}
PART_ACTIONS = {
    "endpoint": "Check the object store's load, its rate limits and the network to it. Do not drain its clients.",
    "nvlink_domain": "Check the domain's NVLink switches and their cables, before any of its GPUs.",
}
"""By the kind of part, where the cause's action does not fit."""
