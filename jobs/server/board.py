"""What a server's processes tell each other in shared memory: counts of requests, who is busy, the last failed load.

Each worker writes only its own row of the counts, so there is no lock that a killed worker could be holding.
"""

import mmap
from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

PATHS = (
    "/recommend",
    "/search",
    "/drafts",
    "/audience",
    "/features",
    "/score",
    "/explain",
    "/health",
    "/metrics",
    "other",
)
_STATUSES = (200, 400, 401, 404, 405, 409, 413, 414, 422, 500, 503)
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1.0, 5.0)  # seconds
_EVENTS = {
    "swaps": "New versions of the store that were swapped in",
    "failed_loads": "Attempts to load a new version that failed",
    "worker_restarts": "Workers that ended unasked and were replaced",
}
_PROBLEM_BYTES = 4096


def _shared(*shape: int) -> np.ndarray:
    """Zeros that forked processes share."""
    return np.frombuffer(mmap.mmap(-1, 8 * int(np.prod(shape))), np.float64).reshape(shape)


def _counted_as(status: int) -> int:
    """A status that is not listed counts as the first of its hundred, or else as a success."""
    return next(listed for listed in (status, status // 100 * 100, 200) if listed in _STATUSES)


class Board:
    def __init__(self, rows: int) -> None:
        self.row = 0  # this process's own
        self.rows = rows
        self._statuses = _shared(rows, len(PATHS), len(_STATUSES))
        self._buckets = _shared(rows, len(PATHS), len(_BUCKETS) + 1)
        self._seconds = _shared(rows, len(PATHS))
        self._events = _shared(len(_EVENTS))
        self.is_active = _shared(rows)  # whether the row's worker takes new connections
        self.waiting = _shared(rows)  # the requests that it has yet to answer
        self._problem = mmap.mmap(-1, _PROBLEM_BYTES)

    @property
    def problem(self) -> str | None:
        """Why the newest version of the store is not the one that is served."""
        return self._problem[:].rstrip(b"\0").decode(errors="ignore") or None

    @problem.setter
    def problem(self, text: str | None) -> None:
        self._problem[:] = (text or "").encode(errors="replace")[:_PROBLEM_BYTES].ljust(_PROBLEM_BYTES, b"\0")

    def is_unbalanced(self) -> bool:
        """Whether requests wait for this worker while another has nothing to do."""
        return bool(self.waiting[self.row] and (self.is_active * (self.waiting == 0)).any())

    def count_event(self, event: str) -> None:
        self._events[list(_EVENTS).index(event)] += 1

    def count_request(self, path: str, status: int, seconds: float) -> None:
        own = self.row, PATHS.index(path if path in PATHS else "other")
        self._statuses[*own, _STATUSES.index(_counted_as(status))] += 1
        self._buckets[*own, bisect_left(_BUCKETS, seconds)] += 1
        self._seconds[own] += seconds

    def exposition(self, version: str) -> bytes:
        """The sums over all workers, in Prometheus's text format."""
        registry = CollectorRegistry()
        registry.register(_Fixed(list(self._metrics(version))))
        return generate_latest(registry)

    def _metrics(self, version: str) -> Iterator[Metric]:
        requests = CounterMetricFamily("citehop_requests", "Requests answered", labels=["path", "status"])
        durations = HistogramMetricFamily("citehop_request_seconds", "Time to answer", labels=["path"])
        bounds = [*map(str, _BUCKETS), "+Inf"]
        sums = (counts.sum(axis=0) for counts in (self._statuses, self._buckets, self._seconds))
        for path, statuses, buckets, seconds in zip(PATHS, *sums, strict=True):
            for status, count in zip(_STATUSES, statuses, strict=True):
                if count:
                    requests.add_metric([path, str(status)], count)
            durations.add_metric([path], list(zip(bounds, buckets.cumsum(), strict=True)), seconds)
        yield requests
        yield durations
        for (event, meaning), count in zip(_EVENTS.items(), self._events, strict=True):
            yield CounterMetricFamily(f"citehop_{event}", meaning, count)
        yield GaugeMetricFamily("citehop_stale", "1 if a newer version could not be loaded", int(bool(self.problem)))
        served = GaugeMetricFamily("citehop_version_info", "The version that is served", labels=["version"])
        served.add_metric([version], 1)
        yield served


class _Fixed(Collector):
    def __init__(self, metrics: Sequence[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> Sequence[Metric]:
        return self._metrics
