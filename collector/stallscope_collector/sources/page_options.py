"""The options of a source that fetches a URL."""

import re

from stallscope_collector.sources import SourceOptions

_PLAIN_URL = re.compile(r"https?://[^\s@?#;/][^\s@?#;]*")


class PageOptions(SourceOptions, frozen=True, kw_only=True):
    url: str | None = None

    def __post_init__(self) -> None:
        if self.url is not None and not _PLAIN_URL.fullmatch(self.url):
            raise ValueError(
                "`url` must be like http://HOST:PORT/PATH. It is recorded and logged, "
                "so it may hold no user name, password or query"
            )
