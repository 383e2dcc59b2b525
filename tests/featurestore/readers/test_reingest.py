"""What a later ingest does to what the store holds."""

import pandas as pd
import pytest

from citehop import jobs
from citehop.schemas.errors import InputError

READS = "SELECT author, paper, count FROM reads"


def stored(store):
    return {path: path.read_bytes() for path in store.path.rglob("*") if path.is_file() and path.suffix != ".lock"}


def test_repeats_are_collapsed_and_counted(write, tmp_path):
    summary = jobs.ingest(reads=write("r.txt", "1 2\n1 2\n1 3\n"), cites=write("c.txt", "2 2\n"), store=tmp_path / "s")
    assert summary["reads"] == {"rows": 3, "distinct": 2, "repeats": 1, "loops": 0}
    assert summary["cites"]["loops"] == 1


def test_a_new_file_adds_a_changed_one_replaces_and_a_moved_one_is_the_same(write, ingest):
    first = write("a.txt", "1 2\n")
    ingest(first)
    assert ingest(write("b.txt", "3 4\n"))(READS) == [(1, 2, 1), (3, 4, 1)]
    before = stored(ingest.store)
    ingest(first)
    assert stored(ingest.store) == before
    assert ingest(first.rename(first.with_name("moved.txt")))(READS) == [(1, 2, 1), (3, 4, 1)]
    assert ingest(write("moved.txt", "5 6\n"))(READS) == [(3, 4, 1), (5, 6, 1)]
    assert ingest(write("c.txt", "7 8\n"), replace=True)(READS) == [(7, 8, 1)]


def test_a_file_given_again_in_another_role_leaves_the_first(write, ingest):
    cites = write("c.txt", "8 9\n")
    ingest(write("r.txt", "1 2\n"), cites)
    assert ingest(cites=cites)(READS) == [(1, 2, 1)]


def test_an_edited_bibliography_replaces_itself(write, ingest):
    ingest(write("p.csv", "id,authors,references\n1,a1,8\n2,a2,8\n"))
    assert ingest(write("p.csv", "id,authors,references\n1,a1,9\n"))(READS) == [("a1", 9, 1)]


def test_another_course_folder_leaves_nothing_of_the_first(write, ingest):
    write("one/paper_file_ann.txt", "0 1\n")
    ingest(write("one/bipartite_train_ann.txt", "0 0\n").parent)
    other = write("two/bipartite_train_ann.txt", "5 5\n").parent
    assert ingest(other)("SELECT paper FROM papers") == [(5,)]
    ingest(write("extra.txt", "6 6\n"))
    assert ingest(other)(READS) == [(5, 5, 1), (6, 6, 1)]
    with pytest.raises(InputError, match="would be mixed up"):
        ingest(other.with_name("one"))


def test_superseding_keeps_only_the_content_of_the_same_graph(write, ingest):
    reads = write("fold1.txt", "1 2\n")
    ingest(reads, cites=write("c.txt", "2 3\n"), content=pd.DataFrame({"paper": [2], "vector": [[1.0]]}))
    ingest(reads, supersede=True)
    assert ingest.store.manifest.dataset.tables.keys() == {"authors", "papers", "reads", "content"}
    assert ingest(write("fold2.txt", "3 4\n"), supersede=True)(READS) == [(3, 4, 1)]
    assert "content" not in ingest.store.manifest.dataset.tables


@pytest.mark.parametrize("broken", ["cites", "test"])
def test_a_failed_ingest_leaves_the_store_as_it_was(write, ingest, broken):
    ingest(write("a.txt", "1 2\n"))
    before = stored(ingest.store)
    with pytest.raises(InputError, match=r"bad.txt, line 3"):
        ingest(write("b.txt", "3 4\n"), replace=True, **{broken: write("bad.txt", "1 2\n3 4\n5\n")})
    assert stored(ingest.store) == before


def test_a_failed_first_ingest_leaves_no_store(write, cli, tmp_path):
    folder = write("bipartite_train_ann.txt", "0 1\n1 2\n2 x3\n").parent
    result = cli("ingest", folder, "--store", tmp_path / "store", status=2)
    assert "bipartite_train_ann.txt, line 3: the paper 'x3' is not a whole number" in result.stderr
    assert not (tmp_path / "store").exists()


def test_added_data_marks_features_stale(store, write):
    jobs.materialize("counts", pairs="test", store=store)
    assert jobs.ingest(reads=write("more.txt", "0 1\n0 2\n0 3\n"), store=store)["stale"] == ["test.counts"]


@pytest.mark.parametrize(
    ("first", "options", "second"),
    [
        ("thing,who\nx,ann\n", {"columns": {"author": "who", "paper": "thing"}}, "thing,who\ny,bo\n"),
        ("thing,who\nx,ann\n", {"columns": {"author": 2}, "header": True}, "thing,who\ny,bo\n"),
        ("who,thing\nann,x\n", {"header": True}, "who,thing\nbo,y\n"),
        ("user,sku,price\nann,x,3\n", {"columns": {"paper": "sku"}}, "user;sku;price\nbo;y;4\n"),
        ("user,item,rating\nann,x,0\n", {"columns": {"label": "none"}}, "user,item,rating\nbo,y,0\n"),
        ("user,item,rating\nann,x,0\n", {"columns": {"label": "none"}}, "user,item,label\nbo,y,1\nbo,z,0\n"),
        ("thing,who\nx,ann\n", {"columns": {"author": "who", "paper": "thing"}}, "bo,y\n"),
        ("thing,who\nx,ann\n", {"columns": {"author": 2}, "header": True}, "who,thing\nbo,y\n"),
        ("user,sku,price\nann,x,3\n", {"columns": {"paper": "sku"}}, "shop,user,sku,price\nnorth,bo,y,4\n"),
    ],
)
def test_a_later_batch_keeps_the_column_options_of_an_earlier_one(write, ingest, first, options, second):
    ingest(write("monday.csv", first), **options)
    assert ingest(write("tuesday.csv", second))(READS) == [("ann", "x", 1), ("bo", "y", 1)]
    before = stored(ingest.store)
    ingest(write("tuesday.csv", second))
    assert stored(ingest.store) == before


def test_tables_in_memory_and_of_attributes_keep_their_options_too(ingest):
    def table(**columns):
        return pd.DataFrame({name: [cell] for name, cell in columns.items()})

    ingest(reads=table(sku=1, who=10), papers=table(id=2, sku=1, price=5), columns={"author": "who", "paper": "sku"})
    rows = ingest(reads=table(sku=2, who=20), papers=table(id=1, sku=2, price=6))
    assert rows("SELECT author, paper, price FROM reads JOIN papers USING (paper) ORDER BY 1") == [
        (10, 1, 5),
        (20, 2, 6),
    ]


def test_a_new_option_corrects_the_kept_ones(write, ingest):
    reads = write("reads.csv", "a,b\n1,2\n")
    ingest(reads, columns={"author": "b", "paper": "a"})
    assert ingest(reads, columns={"author": "a"})(READS) == [(1, 2, 1)]
    assert ingest(write("more.csv", "a,b\n3,4\n"))(READS) == [(1, 2, 1), (3, 4, 1)]


def test_without_a_header_an_unusual_order_must_be_named_again(write, ingest):
    ingest(write("monday.txt", "2 1\n"), columns={"author": 2})
    tuesday = write("tuesday.txt", "4 3\n")
    with pytest.raises(InputError, match=r"tuesday\.txt has no header, and .*monday\.txt was read with"):
        ingest(tuesday)
    assert ingest(tuesday, columns={"author": 2})(READS) == [(1, 2, 1), (3, 4, 1)]


def test_a_file_that_is_given_again_is_read_as_it_was(write, ingest):
    usual, turned = write("usual.csv", "a,b\n1,2\n"), write("turned.csv", "a,b\n4,3\n")
    ingest(usual)
    ingest(turned, columns={"author": "b"})
    assert ingest(usual, turned)(READS) == [(1, 2, 1), (3, 4, 1)]


def test_pairs_take_their_ids_from_the_columns_named_for_the_reads(write, ingest):
    rows = ingest(write("reads.csv", "a,b\n10,1\n10,2\n20,2\n"), columns={"author": "b", "paper": "a"})
    asked = write("asked.csv", "a,b\n10,2\n")
    jobs.add_pairs("mine", asked, store=ingest.store)
    assert rows("SELECT author, paper FROM mine.pairs") == [(2, 10)]
    values = jobs.export("counts.paper_readers", pairs=asked, store=ingest.store)
    assert values.to_pylist() == [{"a": 10, "b": 2, "paper_readers": 2}]
    jobs.add_pairs("plain", write("plain.csv", "author,paper,a,b\n1,20,5,6\n"), store=ingest.store)
    assert rows("SELECT author, paper FROM plain.pairs") == [(1, 20)]
