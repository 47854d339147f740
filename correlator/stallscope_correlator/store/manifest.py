"""The one file that says what a data directory holds. Replacing it is the only way that anything is published."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from stallscope_collector.errors import UserError
from stallscope_correlator.store import checksum
from stallscope_correlator.store.data_files import DataFile, Index, decode_index
from stallscope_correlator.store.listing import Listing
from stallscope_correlator.store.origin import Origin
from stallscope_correlator.store.reruns import LOOKAHEAD_S, Rerun, with_rerun

VERSION = 4
OLDEST_VERSION = 1
NAME = "manifest.json"
TABLES, STATES, STAGED = "tables", "states", "staged"
FOREVER = 2**37
"""The end of a span that has none yet."""
SILENT_AFTER_S = 30


class Removal(msgspec.Struct, frozen=True):
    """What retention last removed at one resolution for one reason, and how much it has in all."""

    resolution: str
    reason: str
    time: int
    before: int
    bytes: int


class RetentionClock(msgspec.Struct, frozen=True):
    """The time of the newest row when retention last ran, and the recent forward jumps of that time."""

    today: int = 0
    leaps: tuple[tuple[int, int], ...] = ()


class Scraping(msgspec.Struct, frozen=True, omit_defaults=True):
    """How far a followed Prometheus server has been read."""

    since: int = 0
    until: int = 0
    lag_s: int = 0
    """How old its newest rows can be while all is well. 0 if no server is followed."""
    nodes: dict[str, int] = {}
    """The time of each node's newest row from it."""
    history_from: int = 0
    """The time from which its past has been imported, once it has."""


class Manifest(msgspec.Struct, omit_defaults=True):
    version: int
    loose: list[DataFile] = msgspec.field(default_factory=list, name="parts")
    """The files that are in no index, among them all that may yet be merged or rolled up."""
    indexes: list[Index] = []
    states: dict[int, str] = {}
    """The file with the analysis's state, by the time up to which it had read."""
    unanalysed_from: int | None = None
    """The time of the oldest row that arrived after the analysis last ran."""
    reruns: tuple[Rerun, ...] = ()
    """The final results that must be worked out again, in order. The first may be under way."""
    latest: dict[str, int] = {}
    """The time of each node's newest row."""
    dotted_nodes: tuple[str, ...] | None = None
    """The node names with a dot in the records of schedulers, wiring and imports. None means: read their files."""
    stored_batches: dict[str, list[tuple[int, int]]] = {}
    """For each `node/boot`, the half-open ranges of sequence numbers that are in `files`."""
    scraping: Scraping = msgspec.field(default_factory=Scraping)
    stored_segment: int = 0
    """The last segment of the log that is in `files`."""
    analysed_until: int | None = None
    """How far a running correlator's results reached when it last said so."""
    raw_from: int = 0
    """Raw rows before this time may be incomplete, so they are never analysed again."""
    minutes_from: int = 0
    """The same for roll-ups by the minute."""
    removals: tuple[Removal, ...] = ()
    calendar: RetentionClock = RetentionClock()
    changes: int = 0
    """How many manifests came before it."""
    origin: Origin | None = None
    """Where evicted files are."""
    remote: bool = False
    """Whether every file is there, as for a reader on another machine."""
    members: tuple[str, ...] = ()
    """If it joins the manifests of several correlators: their folders, with one of which each path begins."""
    folder: str = ""
    """Where it was read from. This is not stored."""
    finalising_until: int = 0
    """The end of a minute that is being made final beside the cycles. This is not stored, since that work is not."""

    @property
    def unread_from(self) -> int | None:
        """The time of the oldest row that results lack, for any reason."""
        return min(filter(None, (self.unanalysed_from, *(rerun.since for rerun in self.reruns))), default=None)

    @property
    def newest(self) -> int:
        """The time of the newest row of any node, or 0 if there is none."""
        return max(self.latest.values(), default=0)

    @property
    def silent_after_s(self) -> int:
        """A node whose newest row is older is not reporting."""
        return SILENT_AFTER_S + self.scraping.lag_s

    @property
    def final_until(self) -> int:
        """The time of the newest saved state. Later results are provisional."""
        return max(self.states, default=0)

    @property
    def late_until(self) -> int:
        """A new row of this time or earlier changes results that are final, or are being made so."""
        return max(self.final_until, self.finalising_until) + LOOKAHEAD_S if self.states else 0

    def analyse_from(self, time: int, until: int = FOREVER, nodes: Iterable[str] | None = None) -> None:
        """Note that rows or records have changed from `time` to `until`, on these nodes or on any."""
        self.unanalysed_from = min(time, self.unanalysed_from or FOREVER)
        if time <= self.late_until:
            rerun = Rerun(time - LOOKAHEAD_S - 1, until, None if nodes is None else frozenset(nodes), self.changes + 1)
            self.reruns = with_rerun(self.reruns, rerun)

    @property
    def files(self) -> Listing:
        return Listing(self.loose, self.indexes, self.listed_in)

    @files.setter
    def files(self, files: Iterable[DataFile]) -> None:
        self.files.replace_all(files)

    def listed_in(self, index: Index) -> tuple[DataFile, ...]:
        return index.unwritten or _read_index(self.origin if self.origin and self.remote else self.folder, index.path)

    def is_local(self, file: DataFile) -> bool:
        return not (self.origin and (self.remote or file.evicted))

    def paths(self, unless_in: "Manifest | None" = None, evicted: bool = True) -> set[str]:
        """Every file that it needs, or those that another does not. Indexes that the two share are not read."""
        shared = set(self.indexes) & set(unless_in.indexes) if unless_in else set()

        def needed(manifest: Manifest) -> set[str]:
            indexes = [index for index in manifest.indexes if index not in shared]
            files = Listing(manifest.loose, [i for i in indexes if evicted or not i.evicted], manifest.listed_in)
            own = {file.path for file in files if evicted or not file.evicted}
            return own | {index.path for index in indexes if index.path} | set(manifest.states.values())

        return needed(self) - needed(unless_in) if unless_in else needed(self)

    def draft(self) -> "Manifest":
        """A copy whose lists and dictionaries may be edited. Their items must be replaced instead."""
        return replace(
            self,
            loose=self.loose.copy(),
            indexes=self.indexes.copy(),
            states=self.states.copy(),
            latest=self.latest.copy(),
            stored_batches=self.stored_batches.copy(),
        )


class _Versioned(msgspec.Struct):
    version: int
    late_from: int | None = None
    repairing_from: int | None = None
    """Up to version 3, these and `unanalysed_from` stood in the place of `reruns`."""


def read(folder: Path) -> Manifest:
    try:
        content = (folder / NAME).read_bytes()
    except FileNotFoundError:
        raise UserError(
            f"{folder} holds no stallscope data. `stallscope up`, `serve` and `replay --data` write it"
        ) from None
    return replace(decode(content, str(folder)), folder=str(folder.absolute()))


def decode(content: bytes, place: str) -> Manifest:
    try:
        checksum.check(content)
        head = msgspec.json.decode(content, type=_Versioned)
        if not OLDEST_VERSION <= (version := head.version) <= VERSION:
            raise UserError(f"{place} has format version {version}, and this release reads up to version {VERSION}")
        decoded = msgspec.json.decode(content, type=Manifest)
        for time in filter(None, (head.late_from, head.repairing_from, version < 4 and decoded.unanalysed_from)):
            decoded.analyse_from(time)
        return decoded
    except ValueError as error:
        raise UserError(f"{place}/{NAME} is damaged: {error}. Restore the data from a backup") from None


def encode(manifest: Manifest) -> bytes:
    return checksum.encode(replace(manifest, folder="", finalising_until=0))


@lru_cache(maxsize=4096)
def _read_index(place: Origin | str, path: str) -> tuple[DataFile, ...]:
    """An index never changes. Its files are in its own folder, wherever that is seen from."""
    try:
        content = Path(place, path).read_bytes() if isinstance(place, str) else place.read(path)
        files = decode_index(content)
    except (FileNotFoundError, ValueError) as error:
        advice = "A running correlator writes it anew, and so does `stallscope verify --set-aside`"
        raise UserError(f"{path} is damaged or missing: {error}. {advice}") from None
    member = path.rpartition(f"{TABLES}/")[0]
    return tuple(replace(file, path=member + file.path) for file in files) if member else files
