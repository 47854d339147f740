"""Removes what an incident or a stall says about other people's jobs, for the owner of a job."""

import re
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from stallscope_correlator.analysis.culprits import stacks

Verdict = TypeVar("Verdict", bound=Struct)


def without_other_jobs(verdict: Verdict) -> Verdict:
    """`verdict` has `summary`, `evidence` and `aggressor`."""
    given: Any = verdict

    def redacted(line: str) -> str:
        # An incident's evidence may come from the stall of another job, and name a job that is not its aggressor.
        return re.sub(r"\b[Jj]ob (?=\S*[\d/:])\S+", "another job", line)

    # In an incident of several jobs, the stacks may be of another user's code.
    is_shared = getattr(verdict, "jobs", 1) > 1
    evidence = [redacted(line) for line in given.evidence if not (is_shared and line.startswith(stacks.PREFIX))]
    return replace(verdict, aggressor=None, summary=redacted(given.summary), evidence=evidence)
