"""What a rule is: a signal, its least effect, a cause and a tier."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Literal, NamedTuple

import numpy as np

from stallscope_correlator.analysis.causes.comparison import Comparison
from stallscope_correlator.analysis.signals.arrays import Floats, Mask
from stallscope_correlator.analysis.signals.catalogue import Signals
from stallscope_correlator.analysis.signals.declaration import BLOCK_S


class Tier(float, Enum):
    """How directly the evidence ties the waiting to this job. The value is the confidence of a verdict."""

    DEVICE = 0.95
    """The device itself reports it."""
    JOB = 0.85
    """The job's own tasks are seen to wait."""
    NODE = 0.7
    """It shows on the job's node, which other work may share."""
    PATTERN = 0.5
    """It is inferred from how the GPUs behave."""
    NONE = 0.2


Layer = Literal["storage", "CPUs and memory", "heat and power", "network", "its own writes"]
HOST: tuple[Layer, ...] = ("storage", "CPUs and memory")
FABRIC = ("leaf", "rail", "spine", "core")
HALF = 0.5
"""A block's mean of a count or a flag says that it held for most of the block."""
DOUBLED = 2
"""A count of rare events varies by less than this factor by chance."""
TIME_GROWTH = 1.5
"""A share of waiting that the job always has varies by less than this factor."""
TWO_BLOCKS_S = 2 * BLOCK_S
"""For evidence that a healthy job shows in one block now and then."""


class Search(NamedTuple):
    """How to find the part at fault."""

    signal: str
    """It is high on each device that has the trouble, or it is one of those in `signals/peers.py`."""
    shared: tuple[str, ...] = ()
    """The kinds of shared part that can cause it."""
    scale: Callable[[Floats], Floats] = np.positive
    """Applied to the signal first, such as `np.reciprocal` for a link's rate."""
    otherwise: "Search | None" = None
    """For when no device of the job has the signal."""
    has_own_level: bool = False
    """Whether healthy devices differ widely in it. Then each is compared with its own past."""
    is_own_work: bool = False
    """Whether the job's code makes the signal. Then a node is named only if it differs from the job's others."""


@dataclass(frozen=True, eq=False)
class Rule:
    cause: str
    tier: Tier
    summary: str
    """`{part}` stands for the GPU, node or mount that the search finds."""
    signal: str | Callable[[Signals], Floats] | None = None
    """None for a pattern, which explains a drop whenever `when` holds."""
    rise: float | None = None
    """The least rise over the job's normal that explains a drop. None if the rule is only about steady waiting."""
    growth: float = 1
    """It must also be this many times its normal."""
    level: float | None = None
    """From this level it explains waiting that the job has always had. None if only a change says anything."""
    measures_time: bool = False
    """Whether the signal is a share of time. Then it must be in proportion to the waiting that it explains."""
    cost: Callable[[Signals], Floats] | None = None
    """The share of time that it can account for without a healthy past, where the signal is not itself that."""
    starves: bool = False
    """Whether it leaves a GPU with nothing to run. If all stay busy, it is not the cause."""
    when: Callable[[Comparison], Mask] | None = None
    """What else must hold, so that other signals do not contradict it."""
    is_defect: bool = False
    """Whether the signal itself shows a part to be worse than its rating or its peers. Then it is never chronic."""
    is_stop: bool = False
    """Whether it is about a full stop, which need not stand out from the job's noise."""
    may_be_habit: bool = False
    """Whether it counts only when it lasts clearly longer than any earlier one from which the job came back."""
    shortest_s: int = 0
    rules_out: tuple[Layer, ...] = ()
    """Layers whose faults look the same. If one was not measured, the cause is `unknown`."""
    evidence: tuple[str, ...] = ()
    """Signals to show, after its own."""
    search: Search | None = None
