"""An engine's durable state: snapshots of experiments, and a journal of the input since.

Both drivers store it as keys and values. docs/state.md describes the format.
"""

import logging
import math
import time
from collections.abc import Callable, Mapping

from msgspec import DecodeError, Struct, json, msgpack
from msgspec.structs import asdict
from pydantic import ValidationError

from ..engine.config_files import NO_ORIGIN, Origin
from ..engine.definition import Definition
from ..engine.engine import Engine
from ..engine.records import Batch, Output, Resume, Step, Tick
from ..errors import UserError
from .blobs import BlobReader, BlobWriter, Records, checksum
from .migrations import FORMAT, migrate

HEAD = "head"
_CLOCK = "clock"  # in the marks: the latest tick, in whole seconds

# A journal's size is what it costs to restore: its bytes, and the time to replay them.
_BYTES_A_SECOND = 100e6
_ENTRY_BYTES = 4096
_JOURNAL_BYTES = 24e6  # a smaller one is not worth a snapshot

log = logging.getLogger(__name__)


class _Version(Struct):
    format: int


class _Head(_Version):
    entries: int  # in the journal
    marks: dict[str, int]
    digest: int = 0  # of all other records, and of the fields above

    def own_checksum(self) -> int:
        return checksum(HEAD, json.encode((self.entries, self.marks)))


class Journal:
    """Runs an engine, and says what each commit must store."""

    def __init__(
        self, stored: Mapping[str, bytes], where: str, owns: Callable[[str], bool] = lambda _: True
    ) -> None:
        """Restore from all that was stored. `where` names the place, for error messages."""
        records = {key: value for key, value in stored.items() if key != HEAD}
        self._blobs = BlobWriter(records)
        head = _read_head(stored, self._blobs.digest, where)
        self.engine = Engine(owns)
        self.marks = head.marks  # the driver's own numbers, such as its input offsets
        self.unreported: set[str] = set()  # changed experiments; the driver empties this
        self._entries = head.entries
        self._unsaved: set[str] = set()
        self._steps: list[Step] = []
        self._snapshot_wanted = False
        self._size, self._size_limit = 0.0, _JOURNAL_BYTES

        blobs = BlobReader(records)
        self._migrated: Records = {}  # to be stored with the first commit
        if head.format < FORMAT:
            blobs = self._migrate(blobs, head.format)
        try:
            self.engine.load(blobs)
        except ValueError as error:  # such as a detector that this program lacks
            why = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            raise UserError(
                f"this driftarm cannot open the state in {where}: {why}. It is untouched; "
                "use the driftarm that wrote it"
            ) from None
        for entry in range(head.entries):
            blob = blobs[f"journal/{entry}"]
            self._size += len(blob) + _ENTRY_BYTES
            for step in msgpack.decode(blob, type=list[Step]):
                self._run(step)
        self.engine.accepted.clear()
        self.engine.receipts.clear()
        histories = self.engine.catalog.histories
        histories.unlogged.clear()
        self.unreported |= self.engine.experiments.keys() | histories.by_experiment.keys()
        if self._migrated:  # tables load fastest in the layout that this program gives them
            self._unsaved, self._snapshot_wanted = set(self.engine.experiments), True

    def _migrate(self, old: BlobReader, version: int) -> BlobReader:
        for name in old:
            self._migrated |= self._blobs.write(name, None)
        for name, blob in migrate(old, version):
            self._migrated |= self._blobs.write(name, blob)
        return BlobReader({key: value for key, value in self._migrated.items() if value})

    def apply_file(
        self, definitions: Mapping[str, Definition], ts: float, origin: Origin = NO_ORIGIN
    ) -> list[Output]:
        records, differing = self.engine.apply_file(definitions, ts, origin)
        for name, why in differing.items():
            how = "`driftarm apply FILE` makes it as the file says, and `--dry-run` shows how"
            if why:
                problem = f"the config file's edits do not fit the experiment as it now is: {why}"
                log.error("%s. None was applied; %s", problem, how, extra={"experiment": name})
            else:
                problem = "the experiment differs from the config file, by changes that stand"
                log.warning("%s; %s", problem, how, extra={"experiment": name})
        self._snapshot_wanted = True
        return records

    def process(self, step: Step) -> list[Output]:
        self._steps.append(step)
        return self._run(step)

    def resume(self, now: float) -> None:
        """A driver calls this after each restore."""
        self.process(Resume(self.marks.get(_CLOCK, 0), now))
        self.marks[_CLOCK] = int(now)

    def tick(self, until: float) -> list[Output] | None:
        """None if it needs no commit. While anything waits, the clock is stored once a minute, so
        that a crash loses little idle time."""
        before = self.marks.get(_CLOCK, 0)
        self.marks[_CLOCK] = max(int(until), before)
        if self.engine.next_tick <= until:
            return self.process(Tick(until))
        return [] if until // 60 > before // 60 and self.engine.next_tick < math.inf else None

    def _run(self, step: Step) -> list[Output]:
        began = time.thread_time()
        outputs = self.engine.process(step)
        self._size += (time.thread_time() - began) * _BYTES_A_SECOND
        return outputs

    def changes(self, snapshot: bool = False) -> Records:
        """What to store for the steps since the last call. If storing fails, restore."""
        self._snapshot_wanted |= log_failures(self.engine)  # a replay might not fail the same way
        self._unsaved |= self.engine.changed
        self.unreported |= self.engine.changed
        self.engine.changed.clear()
        steps, self._steps = self._steps, []
        entry_bytes = sum(sum(map(len, step.values)) for step in steps if isinstance(step, Batch))
        self._size += entry_bytes + _ENTRY_BYTES
        records: Records = {}
        if snapshot or self._snapshot_wanted or self._snapshot_is_cheaper(entry_bytes):
            records = self._snapshot()
        elif steps:
            records = self._blobs.write(f"journal/{self._entries}", msgpack.encode(steps))
            self._entries += 1
        head = _Head(FORMAT, self._entries, self.marks)
        head.digest = self._blobs.digest + head.own_checksum()
        migrated, self._migrated = self._migrated, {}
        return migrated | records | {HEAD: json.encode(head)}

    def _snapshot_is_cheaper(self, entry_bytes: int) -> bool:
        """Whether saving the changed experiments costs less than writing this entry, as it does
        on a backlog, or less than replaying the whole journal would."""
        large = entry_bytes > _ENTRY_BYTES * len(self._unsaved)  # so that asking costs little
        if large and entry_bytes > self.engine.catalog.size_of(self._unsaved):
            return True
        if self._size > self._size_limit:
            self._size_limit = self.engine.catalog.size_of(self._unsaved)
        return self._size > self._size_limit

    def _snapshot(self) -> Records:
        records: Records = {}
        for entry in range(self._entries):
            records |= self._blobs.write(f"journal/{entry}", None)
        for name, blob in self.engine.catalog.save(self._unsaved):
            records |= self._blobs.write(name, blob)
        self._entries, self._size, self._size_limit = 0, 0.0, _JOURNAL_BYTES
        self._unsaved, self._snapshot_wanted = set(), False
        return records


def log_changes(engine: Engine) -> None:
    """Once they are committed."""
    histories = engine.catalog.histories
    changes, histories.unlogged = histories.unlogged, []
    for change in changes:
        log.info("changed", extra={key: value for key, value in asdict(change).items() if value})


def log_failures(engine: Engine) -> bool:
    """True if there were any."""
    failures, engine.failures = engine.failures, []
    for name, error in failures:
        log.error("an experiment has failed", exc_info=error, extra={"experiment": name})
    return bool(failures)


def _read_head(stored: Mapping[str, bytes], digest: int, where: str) -> _Head:
    if not stored:
        return _Head(FORMAT, 0, {})
    try:
        version = json.decode(stored[HEAD], type=_Version).format
        if version > FORMAT:
            raise UserError(
                f"the state in {where} has format {version}, and this driftarm reads up to "
                f"{FORMAT}. It is untouched; upgrade driftarm, or restore an older backup"
            )
        head = json.decode(stored[HEAD], type=_Head)
    except KeyError, DecodeError:
        raise damaged(where, "its head record is missing or unreadable") from None
    if head.digest != digest + head.own_checksum():
        raise damaged(where, "records are missing or altered")
    return head


def damaged(where: str, why: str) -> UserError:
    return UserError(
        f"the state in {where} is damaged: {why}. It is untouched; restore it from a backup, "
        "or start afresh with another --state or --prefix"
    )
