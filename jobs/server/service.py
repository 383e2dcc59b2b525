"""The version that is being served, the watch for a newer one, and the threads on which answers are computed."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from threadpoolctl import threadpool_limits

from citehop.engine.threads import use_threads
from citehop.featurestore import Store
from citehop.featurestore.files import hash_file
from citehop.featurestore.protection import view_files
from citehop.jobs.runtime.relations import as_declared
from citehop.jobs.server.answers import Answers
from citehop.jobs.server.board import Board
from citehop.jobs.server.frozen import FrozenStore, needed_files
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import CitehopError, DamagedFileError, StoreError
from citehop.schemas.manifest import Manifest
from citehop.schemas.progress import as_details, log
from citehop.schemas.wording import over_http

Result = TypeVar("Result")

MAX_WAITING = 32  # in one lane of one worker
_RETRY_SECONDS = 5


class OverloadedError(Exception):
    """Too many requests are waiting already."""


class _Lane:
    """One thread and its queue. A second would only contend for the GIL, and the workers fill the cores."""

    def __init__(self) -> None:
        self.waiting = 0
        # OpenMP's limit is the thread's own. Its pool of threads would also hang in a forked process.
        self.thread = ThreadPoolExecutor(1, initializer=threadpool_limits, initargs=(1,))


class Service:
    def __init__(self, store: Store, sets: Sequence[str], board: Board) -> None:
        """Load the store's newest version, with these feature sets prepared."""
        self.store, self.board, self._sets = store, board, sets
        self.is_retiring = False  # this worker is about to end, so its clients should connect again
        self._lanes: dict[str, _Lane] = {}  # made at the first request, which comes after the fork
        self._failed: tuple[str, float] | None = None  # the stamp of what could not be loaded, and when
        self._stamp, self.answers = store.read(lambda manifest: (_stamp(manifest), self._load(manifest)))

    async def ask(self, lane_name: str, question: Callable[[Answers], Result]) -> Result:
        """Compute in a lane, so that the event loop stays free to refuse, and a slow explanation delays no list."""
        if lane_name not in self._lanes:
            self._lanes[lane_name] = _Lane()
        lane = self._lanes[lane_name]
        if lane.waiting >= MAX_WAITING:
            raise OverloadedError
        lane.waiting += 1
        self.board.waiting[self.board.row] += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(lane.thread, self._compute, question)
        finally:
            lane.waiting -= 1
            self.board.waiting[self.board.row] -= 1

    def refresh(self) -> bool:
        """Swap in the store's newest version if it would answer differently and is whole. Return whether it did."""
        stamp = "unreadable"
        try:
            manifest = self.store.newest_manifest()
            stamp = _stamp(manifest)
            if stamp == self._stamp:
                self.board.problem = None
                return False
            if self._has_just_failed(stamp):
                return False
            try:
                self.answers = self._load(manifest)
            except DamagedFileError:
                if self.store.newest_manifest() is manifest:
                    raise
                return False  # `gc` has removed it, and the next call finds the version that replaced it
        except Exception as error:  # whatever is wrong with the new version, the old one must go on
            self._report(stamp, error)
            return False
        self._stamp, self._failed, self.board.problem = stamp, None, None
        self.board.count_event("swaps")
        log.info("Now serving version %s.", self.answers.version)
        return True

    def _compute(self, question: Callable[[Answers], Result]) -> Result:
        with use_threads(1), as_details(), over_http():
            return question(self.answers)

    def _load(self, manifest: Manifest) -> Answers:
        if not manifest.dataset.tables:
            raise StoreError(f"{self.store.path} holds no data yet. Run `citehop ingest` first.")
        with use_threads(1), as_details():
            declared = as_declared(self.store, manifest)
            answers = Answers(FrozenStore(declared, declared.manifest), _version(declared.manifest))
            answers.warm_up(self._sets)
        return answers

    def _has_just_failed(self, stamp: str) -> bool:
        """A file may be repaired under the same manifest, so a failed load is tried again after a while."""
        return self._failed is not None and self._failed[0] == stamp and time.time() < self._failed[1] + _RETRY_SECONDS

    def _report(self, stamp: str, error: Exception) -> None:
        if self._has_just_failed(stamp):
            return
        cause = str(error) if isinstance(error, CitehopError) else repr(error)
        problem = f"The store's newest version cannot be loaded, so version {self.answers.version} stays. {cause}"
        if problem != self.board.problem:
            log.warning("%s", problem)
        self._failed, self.board.problem = (stamp, time.time()), problem
        self.board.count_event("failed_loads")


def _users_files(manifest: Manifest) -> list[Path]:
    return [path for path in map(Path, sorted(set(view_files(manifest)))) if path.is_file()]


def _stored_state(manifest: Manifest) -> tuple[object, ...]:
    models = {name: (model.version, model.fingerprint) for name, model in manifest.models.items()}
    return manifest.dataset.tables, manifest.graph_inputs(), models, manifest.declarations.overrides


def _version(manifest: Manifest) -> str:
    """A hash of all that decides the answers, so two servers on equal stores name the same version."""
    return fingerprint(_stored_state(manifest), [hash_file(path) for path in _users_files(manifest)])


def _stamp(manifest: Manifest) -> str:
    """What changes whenever it is worth loading again. It is taken often, so it reads no file."""
    edits = [(str(path), path.stat().st_mtime_ns) for path in _users_files(manifest)]
    return fingerprint(_stored_state(manifest), needed_files(manifest), sorted(manifest.spare_models), edits)
