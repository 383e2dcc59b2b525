"""A file under an earlier file's name: an edit takes its place, and another batch joins it."""

import pytest

PAPERS = "SELECT paper FROM papers WHERE title IS NOT NULL"


def records(numbers, cited=0):
    return "id,title,authors,references\n" + "".join(f"{n},Title {n},Doe{n % 7} J,{1000 + cited}\n" for n in numbers)


def clicks(numbers, *, dated=False, late=0):
    """Click n happens in second n, and every reader returns."""
    header = "author,paper,time\n" if dated else "author,paper\n"
    return header + "".join(f"{n % 7},{n}" + (f",{1_700_000_000 + n + late}\n" if dated else "\n") for n in numbers)


@pytest.mark.parametrize(
    ("downloads", "expected"),
    [
        ([range(100), range(94, 104)], range(104)),  # a top-up
        ([range(100), range(90, 100)], range(100)),  # a top-up with nothing new
        ([range(100), range(30, 130)], range(130)),  # a rolling window
        ([range(100), range(95, 115), range(96, 116)], range(116)),  # two top-ups that are nearly alike
        ([range(100), range(100, 110), range(100)], range(110)),  # the first download again
        ([range(100), range(80)], range(80)),  # cut down
        ([range(100), range(5, 105)], range(105)),  # the latest 100 records, of which five are new
        ([range(99, -1, -1), range(104, 4, -1)], range(105)),  # the same, with the newest first
        ([range(100), [0, *range(3, 120)]], [0, *range(3, 120)]),  # two out, and more in
    ],
)
def test_bibliographies(write, ingest, downloads, expected):
    for numbers in downloads:
        rows = ingest(write("export.csv", records(numbers)))
    assert rows(PAPERS) == [(n,) for n in expected]


def test_a_corrected_top_up_replaces_only_itself(write, ingest):
    for text in (records(range(20)), records(range(20, 23), cited=1), records(range(20, 23), cited=2)):
        rows = ingest(write("export.csv", text))
    assert rows("SELECT cited, count(*) FROM cites GROUP BY 1 ORDER BY 1") == [(1000, 20), (1002, 3)]


@pytest.mark.parametrize(
    ("dated", "downloads", "expected"),
    [
        (False, [range(100), range(100, 110), range(110, 130)], range(130)),  # daily files
        (False, [range(100), range(100, 110), range(120)], range(120)),  # and then the whole log
        (False, [range(100), range(20)], range(20)),  # cut
        (False, [range(100), range(100, 130), [*range(100, 129), 500]], [*range(129), 500]),  # a day corrected
        (True, [range(100), range(100, 130), [100, *range(102, 130)]], [*range(101), *range(102, 130)]),
        (True, [range(100), range(100, 130), range(101, 130)], range(130)),  # a window, on a day without clicks
        (False, [range(100), range(20, 120)], range(20, 120)),  # another fold
        (False, [range(100), []], range(100)),  # a day without clicks
        (True, [range(100), range(100, 110), range(110, 130)], range(130)),
        (True, [range(100), range(20, 120), range(40, 140)], range(140)),  # a rolling window counts a click once
        (True, [range(100), range(20)], range(20)),
        (True, [range(100), range(80, 100)], range(80, 100)),
        (True, [range(100), range(150)], range(150)),  # a growing log
    ],
)
def test_edge_lists(write, ingest, dated, downloads, expected):
    for numbers in downloads:
        rows = ingest(reads=write("clicks.csv", clicks(numbers, dated=dated)))
    assert rows("SELECT paper, count FROM reads ORDER BY 1") == [(n, 1) for n in expected]


def test_the_same_papers_read_again_on_another_day_are_more_events(write, ingest):
    ingest(reads=write("clicks.csv", clicks(range(50), dated=True)))
    rows = ingest(reads=write("clicks.csv", clicks(range(40), dated=True, late=86_400)))
    assert rows("SELECT count(*) FROM reads") == [(90,)]


@pytest.mark.parametrize(("top_up", "expected"), [(range(85, 101), 101), ([40, 7, 93, 12], 100)])
def test_a_small_top_up_of_repeats_replaces_nothing(write, ingest, top_up, expected):
    ingest(reads=write("clicks.csv", clicks(range(100))))
    rows = ingest(reads=write("clicks.csv", clicks(top_up)))
    assert rows("SELECT paper FROM reads ORDER BY 1") == [(n,) for n in range(expected)]


@pytest.mark.parametrize(("new_edges", "expected"), [(2, 52), (50, 50)])
def test_strangers_are_a_batch_unless_every_edge_has_its_renamed_twin(write, ingest, new_edges, expected):
    ingest(reads=write("clicks.csv", clicks(range(50))))
    rows = ingest(reads=write("clicks.csv", "author,paper\n" + "".join(f"a{n % 7},p{n}\n" for n in range(new_edges))))
    assert rows("SELECT count(*) FROM reads") == [(expected,)]


def test_corrected_times_are_an_edit(write, ingest):
    ingest(reads=write("clicks.csv", clicks(range(50), dated=True)))
    rows = ingest(reads=write("clicks.csv", clicks(range(50), dated=True, late=3600)))
    assert rows("SELECT count(*), min(time) FROM reads") == [(50, 1_700_003_600)]


def test_a_file_read_with_other_options_replaces_its_earlier_reading(write, ingest):
    path = write("clicks.csv", "author,paper,venue\n1,2,8\n1,3,9\n")
    ingest(reads=path)
    assert ingest(reads=path, columns={"paper": "venue"})("SELECT author, paper FROM reads") == [(1, 8), (1, 9)]
