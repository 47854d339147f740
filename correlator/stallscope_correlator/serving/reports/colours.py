"""One colour for each state, in terminals, pages and dashboards alike.

Each shows on white and on near-black, and any two of `COLOURS` stay apart for readers who lack one kind of cone.
"""

COLOURS = {
    "working": "#39a572",
    "underused": "#9ce29c",
    "startup": "#a3bca9",
    "storage": "#d37a00",
    "checkpoint": "#b8aa63",
    "network": "#368bfb",
    "thermal": "#e35035",
    "power": "#deb103",
    "cpu": "#7f59c4",
    "memory": "#e086c4",
    "hardware": "#c93ba0",
    "straggler": "#0ac8e4",
    "imbalance": "#006670",
    "hang": "#b41a24",
    "idle": "#8792e0",
    "unknown": "#756053",
    "unmeasured": "#8a8d92",
}

CAPACITY_COLOURS = {
    "allocated": "#368bfb",
    "reserved": "#7f59c4",
    "fragmented": "#deb103",
    "no_demand": "#a3bca9",
    "unavailable": "#b41a24",
    "uncounted": COLOURS["unknown"],
}
"""What installed GPUs are doing, as the scheduler sees it. Never draw these in one chart with the states."""

USUAL, HIGHEST = "#368bfb", "#9cc5fd"
"""For a bar that shows a usual value and, beyond it, a high one."""

SERIES = ("#368bfb", "#d37a00", "#7f59c4", "#0ac8e4", "#c93ba0", "#b8aa63", "#006670", "#756053")
"""For things that are not states, such as nodes and racks."""
