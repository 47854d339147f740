"""Compares the agent's rows with what nvidia-smi printed in the same seconds."""

from statistics import mean

from tests.benchmarks._gpu.job import JobError
from tests.support.commands import run

# Column: the fields of nvidia-smi that add up to it, and how far apart two means may be, absolutely and as a share.
# The two read at different instants, so what moves within a second cannot agree exactly.
COLUMNS = {
    "utilisation_pct": (["utilization.gpu"], 10, 0),
    "memory_utilisation_pct": (["utilization.memory"], 10, 0),
    "memory_used_mib": (["memory.used", "memory.reserved"], 16, 0.02),
    "power_w": (["power.draw"], 5, 0.1),
    "power_limit_w": (["enforced.power.limit"], 1, 0),
    "default_power_limit_w": (["power.default_limit"], 1, 0),
    "max_power_limit_w": (["power.max_limit"], 1, 0),
    "temperature_c": (["temperature.gpu"], 3, 0),
    "memory_temperature_c": (["temperature.memory"], 3, 0),
    "sm_clock_mhz": (["clocks.sm"], 0, 0.1),
    "max_sm_clock_mhz": (["clocks.max.sm"], 0, 0),
    "memory_clock_mhz": (["clocks.mem"], 0, 0.02),
    "pcie_width": (["pcie.link.width.current"], 0, 0),
    "pcie_generation": (["pcie.link.gen.current"], 0, 0),
    "ecc_uncorrected_total": (["ecc.errors.uncorrected.volatile.total"], 0, 0),
}
FIELDS = [field for fields, _, _ in COLUMNS.values() for field in fields]


def ask_nvidia_smi(uuid):
    """A value for each column that the GPU supports."""
    done = run("nvidia-smi", f"--id={uuid}", f"--query-gpu={','.join(FIELDS)}", "--format=csv,noheader,nounits")
    if done.returncode:
        raise JobError(f"nvidia-smi failed: {(done.stdout + done.stderr).strip()}")
    cells = zip(FIELDS, map(str.strip, done.stdout.split(",")), strict=True)
    numbers = {field: float(cell) for field, cell in cells if cell[:1].isdigit()}
    return {
        column: sum(numbers[field] for field in fields)
        for column, (fields, _, _) in COLUMNS.items()
        if numbers.keys() >= set(fields)
    }


def compare(kind, agents_rows, smi_rows):
    """Print a line for each column that nvidia-smi has, and return whether each agrees."""
    agreed = []
    for column, (_, absolute, share) in COLUMNS.items():
        ours, theirs = (_mean(rows, column) for rows in (agents_rows, smi_rows))
        if theirs is not None:
            agreed.append(ours is not None and abs(ours - theirs) <= max(absolute, share * theirs))
            shown = "null" if ours is None else f"{ours:.1f}"
            print(f"{kind:10}{column:26}{shown:>10}{theirs:>12.1f}{'' if agreed[-1] else '  DIFFERS'}")
    return agreed


def _mean(rows, column):
    values = [row[column] for row in rows if row.get(column) is not None]
    return mean(values) if values else None
