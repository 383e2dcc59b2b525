import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from citehop.featurestore.readers.pickles import read_pickled_array
from citehop.schemas.errors import InputError

VECTORS = np.arange(12, dtype=np.float32).reshape(3, 4) / 7
READS = pd.DataFrame({"author": [0, 1], "paper": [0, 2]})


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_every_form_gives_each_paper_its_vector(write, ingest):
    keyed = pd.DataFrame({"paper": [2, 0, 1], "vector": list(VECTORS[[2, 0, 1]])})
    wide = pd.DataFrame(VECTORS).add_prefix("d")
    for content in (
        VECTORS,
        keyed,
        write("v.npy", npy(np.asfortranarray(VECTORS, np.float64))),
        write("keyed.parquet", keyed.to_parquet()),
        write("wide.parquet", wide.to_parquet()),
        write("wide.csv", wide.assign(id=[0, 1, 2])[::-1].to_csv()),
    ):
        ingest(reads=READS, content=content, replace=True)
        assert_array_equal(ingest.store.graph().content[1:], VECTORS)


def test_the_course_folder_brings_its_vectors_and_an_option_beats_them(write, ingest):
    write("feature.pkl", pickle.dumps(VECTORS))
    folder = write("bipartite_train_ann.txt", "0 0\n1 2\n").parent
    ingest(folder)
    assert_array_equal(ingest.store.graph().content[1:], VECTORS)
    ingest(content=VECTORS[:, :2])
    assert_array_equal(ingest.store.graph().content[1:], VECTORS[:, :2])


def test_later_vectors_replace_a_papers_earlier_one(ingest):
    ingest(reads=READS, content=VECTORS)
    ingest(content=pd.DataFrame({"paper": [1], "vector": [[9.0] * 4]}))
    assert_array_equal(ingest.store.graph().content[1:], [VECTORS[0], [9] * 4, VECTORS[2]])
    with pytest.raises(InputError, match="1 and of 4 dimensions"):
        ingest(content=pd.DataFrame({"paper": [1], "vector": [[9.0]]}))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VECTORS[:2], "rows for the papers 0 to 1, but the data has the paper 2"),
        (np.where(VECTORS == 1, np.nan, VECTORS), "row 2: the vector holds"),
        (VECTORS[0], r"shape \(4,\)"),
        (pd.DataFrame({"paper": ["W1"], "vector": [[1.0]]}), "names papers such as W1"),
        (pd.DataFrame({"paper": [0, 2], "vector": [[1.0, 2.0], [1.0]]}), "row 2: the vector has 1 numbers"),
    ],
)
def test_vectors_that_do_not_fit_are_refused(ingest, content, message):
    with pytest.raises(InputError, match=message):
        ingest(reads=READS, content=content)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_numpy_pickles(write, protocol):
    for array in (VECTORS, VECTORS.T, VECTORS.astype(">f8")):
        assert_array_equal(read_pickled_array(write("v.pkl", pickle.dumps(array, protocol))), array)


def test_torch_pickles_equal_the_tensors(write):
    torch = pytest.importorskip("torch")
    whole = torch.from_numpy(VECTORS)
    for tensor in (whole, whole.T, whole[1:, ::2], whole.half(), torch.nn.Parameter(whole)):
        saved = [write(f"{protocol}.pkl", pickle.dumps(tensor, protocol)) for protocol in (2, 4)]
        for zipped in (True, False):
            saved.append(write(f"{zipped}.pt", ""))
            torch.save(tensor, saved[-1], _use_new_zipfile_serialization=zipped)
        for path in saved:
            assert_array_equal(read_pickled_array(path), tensor.detach().numpy())


def test_a_pickle_that_asks_for_anything_else_is_refused_and_not_run(write, tmp_path):
    marker = tmp_path / "ran"

    class Touch:
        def __reduce__(self):
            return Path.touch, (marker,)

    plain = pickle.dumps(Touch())
    nested = b"\x80\x03ctorch.storage\n_load_from_bytes\nB" + len(plain).to_bytes(4, "little") + plain + b"\x85R."
    for data in (plain, nested, pickle.dumps(np.array([Touch()]))):
        with pytest.raises(InputError, match=r"asks for pathlib.* which is refused"):
            read_pickled_array(write("feature.pkl", data))
    assert not marker.exists()


@pytest.mark.parametrize("data", [b"", pickle.dumps(VECTORS)[:-9], pickle.dumps({}), pickle.dumps(np.array([None]))])
def test_a_damaged_or_other_pickle_is_refused(write, data):
    with pytest.raises(InputError, match="not one plain tensor"):
        read_pickled_array(write("feature.pkl", data))
