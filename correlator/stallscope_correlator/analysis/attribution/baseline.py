"""A job's normal: the median of five-second blocks, drawn evenly from about its last hour outside stalls."""

import math
from statistics import median

import msgspec

from stallscope_correlator.analysis.attribution import work
from stallscope_correlator.analysis.attribution.signals import UNMEASURED, Moment, Signals, mean_of, median_of

BLOCK_S = 5
FEWEST_BLOCKS = 3
MOST_BLOCKS = 24
WIDEST_STRIDE = 32
UNPROVEN_S = 20
"""A shallow stall takes this long to notice, and must not be the baseline by then."""
MAD_TO_SIGMA = 1.4826


class Baseline(msgspec.Struct):
    blocks: dict[int, Signals[float]] = {}
    stride: int = 1
    normal: Signals[float] | None = None
    noise: float = 0
    """The standard deviation of a healthy block's loss."""
    summarised: int = MOST_BLOCKS
    """How many blocks the normal rests on."""
    swing: float = 0
    """How far apart the seconds of the latest block lay. In steps of many seconds it is large."""
    usual_dip: float = 0
    """The loss that a fifth of the job's healthy blocks reach."""
    checkpoint_mib: float = math.nan
    """How fast the job usually writes a checkpoint."""

    def loss(self, signals: Signals[float]) -> float:
        return work.loss(signals, self.normal or UNMEASURED)

    def error(self, seconds: int) -> float:
        """The standard error of the mean loss over so many healthy seconds. The normal itself is only an estimate."""
        # Blocks beat against long steps, so the first ones can agree with each other and still be off.
        noise = max(self.noise, self.swing / 8 if self.summarised < MOST_BLOCKS // 2 else 0)
        return noise * math.sqrt(BLOCK_S / seconds + 1 / self.summarised)

    def learn(self, block: list[Moment]) -> None:
        """Take in the last `BLOCK_S` seconds, if it is their turn."""
        now = block[-1].t
        if now % (BLOCK_S * self.stride) or not any(work.is_computing(moment.signals) for moment in block):
            return
        signals = mean_of(moment.signals for moment in block)
        # Heat comes slowly enough to become the normal, if it were let.
        if self.normal and signals.thermal_slowdown > self.normal.thermal_slowdown + 0.3:
            return
        self.blocks[now] = signals
        if len(self.blocks) > MOST_BLOCKS:
            self._thin()
        if len(self.blocks) >= FEWEST_BLOCKS:
            proven = sum(time <= now - UNPROVEN_S for time in self.blocks)
            self._summarise(list(self.blocks.values())[: max(proven, FEWEST_BLOCKS)])
            losses = sorted(self.loss(moment.signals) for moment in block)
            self.swing = losses[-1] - losses[0]

    def learn_checkpoint(self, moments: list[Moment]) -> None:
        """A slow one moves the usual rate only a little."""
        rate = mean_of(moment.signals for moment in moments).written_mib
        if rate > 0:
            usual = 0.95 * self.checkpoint_mib
            self.checkpoint_mib = usual if usual > rate else rate

    def forget_since(self, start: int) -> None:
        self.blocks = {time: block for time, block in self.blocks.items() if time < start}

    def _thin(self) -> None:
        if self.stride < WIDEST_STRIDE:
            self.blocks, self.stride = dict(list(self.blocks.items())[::2]), self.stride * 2
        else:
            del self.blocks[min(self.blocks)]

    def _summarise(self, blocks: list[Signals[float]]) -> None:
        self.normal = median_of(blocks)
        losses = sorted(map(self.loss, blocks), reverse=True)
        # Of a few blocks, one is the median itself and another may lie near it by chance.
        spread = (losses[0] - losses[-1]) / 2 if len(losses) < 2 * FEWEST_BLOCKS else 0
        self.noise, self.summarised = max(MAD_TO_SIGMA * median(map(abs, losses)), min(spread, 0.1)), len(blocks)
        self.usual_dip = losses[len(losses) // 5] if len(losses) >= 10 else 0
