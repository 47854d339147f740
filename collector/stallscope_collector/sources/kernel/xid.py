"""What NVIDIA's error codes mean: Xids for GPUs and SXids for NVSwitches."""

import re
from typing import NamedTuple


class XidMeaning(NamedTuple):
    severity: str
    layer: str | None
    meaning: str
    action: str


RESET = "Drain the node and reset the GPU."
RESET_AND_REPORT = "Drain the node, reset the GPU and contact the vendor."
RESTART_JOB = "Restart the job. Suspect the GPU only if it recurs across jobs."
LOOK_UP = "Look the code up in NVIDIA's catalogue."
WATCH = "None now. Contact the vendor."
NOTHING = "None."

FALLEN_OFF_THE_BUS = 79
RECOVERY_ACTION = 154
NVLINK_5 = range(144, 151)
CONSEQUENCES = (45, RECOVERY_ACTION)
"""These follow another Xid, which says more."""

_XIDS = {
    13: ("warning", "application", "Graphics engine exception", RESTART_JOB),
    31: ("warning", "application", "GPU page fault", RESTART_JOB),
    32: ("warning", "application", "Corrupt push buffer", RESTART_JOB),
    43: ("info", "application", "Channel stopped after a fault in the application", NOTHING),
    45: ("info", "application", "Clean-up after an earlier error or a killed process", "Follow the other Xid, if any."),
    46: ("critical", "hardware", "GPU stopped processing", RESET),
    48: ("critical", "hardware", "Double-bit ECC error", RESET),
    54: ("critical", "hardware", "Auxiliary power is not connected", "Drain the node and check its power cables."),
    62: ("critical", "hardware", "Micro-controller halted", RESET),
    63: ("warning", "hardware", "Memory row marked for remapping", "None now. It takes effect at the next reset."),
    64: ("critical", "hardware", "Memory row could not be remapped", RESET_AND_REPORT),
    74: ("critical", "hardware", "NVLink error", "Drain the node, check its links and contact the vendor."),
    79: ("critical", "hardware", "GPU has fallen off the bus", "Reboot the node and contact the vendor."),
    92: ("warning", "hardware", "High rate of single-bit ECC errors", WATCH),
    94: ("critical", "hardware", "Contained memory error, which hits one job", "Restart the job."),
    95: ("critical", "hardware", "Uncontained memory error", RESET),
    109: ("warning", None, "Context switch timeout", RESET),
    110: ("critical", "hardware", "Security fault", RESET),
    119: ("critical", "hardware", "GSP firmware timeout", RESET),
    120: ("critical", "hardware", "GSP firmware error", RESET),
    121: ("warning", "hardware", "Error on the link to the CPU", WATCH),
    136: ("critical", "hardware", "Link training failed", RESET_AND_REPORT),
    140: ("critical", "hardware", "Unrecovered ECC error", RESET),
    143: ("critical", "hardware", "GPU failed to initialise", RESET),
    154: ("warning", "hardware", "The GPU's recovery action changed", "Do what the kernel's message names."),
    155: ("critical", "hardware", "NVLink error reported by software", RESET),
    156: ("critical", "hardware", "A part of the GPU was retired", RESET),
    157: ("warning", "hardware", "A part of the GPU could not be retired", WATCH),
    158: ("critical", "hardware", "Fatal timeout", RESET),
    167: ("critical", "hardware", "Fatal PCIe timeout", RESET_AND_REPORT),
    169: ("critical", "hardware", "Security micro-controller halted", RESET),
    171: ("critical", "hardware", "Double-bit ECC error in DRAM", RESET),
    172: ("critical", "hardware", "Double-bit ECC error in SRAM", RESET),
    173: ("critical", "hardware", "Fatal error on the link to the CPU", RESET_AND_REPORT),
} | dict.fromkeys(NVLINK_5, ("warning", "hardware", "NVLink error", "Check the links if it recurs."))

_SXIDS = {20034: "NVLink fault", 10004: "NVSwitch is too hot", 10005: "NVSwitch has cooled down"}
_ALWAYS_FATAL_SXIDS = {12020, 22003, 22011, *range(23001, 23018)}
_FATAL = re.compile(r"(?<![\w-])Fatal\b")
_NEW_ACTION = re.compile(r" to 0x\w+ \(([^)]+)\)")


def describe(code: int, text: str = "") -> XidMeaning:
    """Classify an Xid. For a few codes the text of the kernel's message decides. An unknown code has no layer."""
    description = XidMeaning(*_XIDS.get(code, ("warning", None, f"Xid {code}", LOOK_UP)))
    if code in NVLINK_5 and _FATAL.search(text):
        return description._replace(severity="critical", meaning="Fatal NVLink error", action=RESET_AND_REPORT)
    if code == RECOVERY_ACTION and (named := _NEW_ACTION.search(text)):
        return description._replace(severity="info" if named[1] == "None" else "critical", action=f"{named[1]}.")
    return description


def describe_switch(code: int, text: str) -> XidMeaning:
    meaning = _SXIDS.get(code, "NVSwitch error")
    if code in _ALWAYS_FATAL_SXIDS or _FATAL.search(text):
        action = "Follow a GPU's Xid from just before, if any. Drain the node and reset its GPUs and NVSwitches."
        return XidMeaning("critical", "hardware", meaning, action)
    if code == 10005:
        return XidMeaning("info", "hardware", meaning, NOTHING)
    return XidMeaning("warning", "hardware", meaning, "Check the cooling." if code == 10004 else LOOK_UP)
