import threading
import time

import pytest

from citehop.engine.threads import for_ranges, free_threads, map_in_threads, thread_count, use_threads


def test_results_keep_their_order_and_workers_do_not_nest():
    with use_threads(3):
        assert list(map_in_threads(lambda item: (item, thread_count()), range(50))) == [(i, 1) for i in range(50)]
        assert thread_count() == 3


def test_unbounded_work_goes_on_past_a_slow_item():
    last_is_done = threading.Event()

    def work(item):
        if item == 99:
            last_is_done.set()
        return item > 0 or last_is_done.wait(60)

    with use_threads(2):
        assert all(map_in_threads(work, range(100), bounded=False))


def test_a_failure_stops_the_work_that_has_not_begun():
    begun = []

    def work(item):
        begun.append(item)
        raise ValueError(item)

    with use_threads(2), pytest.raises(ValueError, match="0"):
        list(map_in_threads(work, range(1000)))
    assert len(begun) <= 5


@pytest.mark.parametrize("total", [0, 1, 7, 8, 9, 100])
def test_ranges_cover_everything_once(total):
    covered = []
    for_ranges(lambda start, stop: covered.extend(range(start, stop)), total, 8)
    assert sorted(covered) == list(range(total))


@pytest.mark.parametrize(("threads", "cores", "expected"), [(2, 1.9, 2), (2, 1.5, 1), (4, 3.5, 3), (4, 0.3, 1)])
def test_only_threads_that_get_a_whole_core_are_free(monkeypatch, threads, cores, expected):
    clock = threading.local()

    def thread_time():
        """As if the threads shared that many cores, from a thread's first look at the clock to its second."""
        clock.has_started = not getattr(clock, "has_started", False)
        return 0 if clock.has_started else cores / threads * next(durations)

    durations = iter([0.03] * threads + [0.09] * threads)
    monkeypatch.setattr(time, "thread_time", thread_time)
    with use_threads(threads):
        assert free_threads() == expected
