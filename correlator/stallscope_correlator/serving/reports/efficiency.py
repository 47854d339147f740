"""How hard a job's GPUs worked: utilisation, SM activity, and tensor work, which is close to MFU."""

import msgspec

from stallscope_correlator.serving.reports.attempts import IS_THE_ATTEMPT, FoundAttempt
from stallscope_correlator.store.database import Connection

TITLES = {"utilisation": "utilisation", "sm_active": "SM activity", "tensor_work": "tensor work (close to MFU)"}
_MEANS = ", ".join(f"weighted_avg({name}, seconds * gpus)" for name in TITLES)


class Efficiency(msgspec.Struct, frozen=True):
    """Means from 0 to 1 over the measured GPU time, start-up included. None where the GPUs do not report one."""

    utilisation: float | None
    sm_active: float | None
    tensor_work: float | None

    @property
    def sentence(self) -> str:
        values = ((title, getattr(self, name)) for name, title in TITLES.items())
        said = (f"{title} {'not measured' if value is None else f'{value:.0%}'}" for title, value in values)
        return f"Efficiency: {', '.join(said)}."


def load(views: Connection, attempt: FoundAttempt) -> Efficiency | None:
    """None if nothing was measured, or if the results are from before these figures were kept."""
    [means] = views.execute(
        f"""SELECT {_MEANS} FROM (
            FROM _files_timeline_minutes($since - 60, $until + 3600)
            UNION ALL BY NAME SELECT *, 1 AS seconds FROM _pending_timeline()
        ) WHERE {IS_THE_ATTEMPT}""",
        attempt.key | {"since": attempt.since or 0, "until": attempt.until or attempt.since or 0},
    ).fetchall()
    return None if all(mean is None for mean in means) else Efficiency(*means)
