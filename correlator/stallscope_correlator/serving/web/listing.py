"""What the lists of jobs and incidents share: a range of time, and paging."""

from typing import Annotated

import msgspec

from stallscope_collector.clock import DAY

Second = Annotated[int, msgspec.Meta(ge=0, le=2**33)]
DAY_CHOICES = (1, 7, 30, 90, 365, 3650)


class ListFilter(msgspec.Struct, frozen=True, kw_only=True):
    days: Annotated[int, msgspec.Meta(ge=1, le=36_500)] = 7
    since: Second | None = None
    """In place of `days`."""
    page: Annotated[int, msgspec.Meta(ge=1, le=10**6)] = 1
    limit: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 50

    def start(self, now: int) -> int:
        return max(0, now - self.days * DAY) if self.since is None else self.since

    @property
    def parameters(self) -> dict[str, object]:
        return msgspec.structs.asdict(self) | {"offset": (self.page - 1) * self.limit}


class ListPage(msgspec.Struct, kw_only=True):
    since: int
    total: int
    """On all pages."""
    page: int
    pages: int


def days_back_to(time: int | None, now: int) -> int | None:
    """The `days` that a link to a list needs to reach that time. None if the default does."""
    days = next((each for each in DAY_CHOICES if (time or now) >= now - each * DAY), DAY_CHOICES[-1])
    return days if days > ListFilter().days else None
