import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citehop.featurestore import vocabulary as module
from citehop.featurestore.vocabulary import Vocabulary

KNOWN = [-(2**63), -7, 0, 7, 10, 2**63 - 1]
NEAR_MISSES = ["-0", "007", "+7", " 7", "7\n", "7.0", "0x7", "", "-", "٧", str(2**63), str(-(2**63) - 1), "9" * 25]


@given(st.lists(st.sampled_from([*map(str, KNOWN), *NEAR_MISSES]) | st.integers().map(str)))
def test_a_text_is_an_integer_id_only_as_that_integer_is_written(texts):
    index = {str(known): position for position, known in enumerate(KNOWN, 1)}
    vocabulary = Vocabulary(pa.chunked_array([KNOWN]))
    for given_ids in (pa.array(texts, pa.string()), pa.chunked_array([texts], pa.string())):
        assert vocabulary.encode(given_ids).tolist() == [index.get(text, 0) for text in texts]


@pytest.mark.parametrize(
    "known", [KNOWN, [-3, -1, 0, 4], [2**63 - 2, 2**63 - 1], [], [f"id{number}" for number in range(40)]]
)
@given(data=st.data())
def test_any_batch_is_encoded_as_a_dictionary_would(known, data):
    is_text = any(isinstance(one, str) for one in known)
    strangers = st.text(max_size=3) if is_text else st.integers(-5, 5) | st.sampled_from(KNOWN)
    asked = data.draw(st.lists(st.sampled_from([*known, None]) | strangers, max_size=20))
    kind = pa.string() if is_text else pa.int64()
    found = Vocabulary(pa.chunked_array([known], kind)).encode(pa.chunked_array([asked], kind))
    assert found.dtype == "int32"
    assert found.tolist() == [known.index(one) + 1 if one in known else 0 for one in asked]


@pytest.mark.parametrize("order", [sorted, lambda ids: sorted(ids, reverse=True)])
def test_many_text_ids_are_found_without_a_dict(monkeypatch, order):
    monkeypatch.setattr(module, "_MOST_IN_A_DICT", 10)
    known = order(f"{prefix}{number}" for prefix in ("W", "é", "a b") for number in range(50))
    asked = [known[0], "W", None, known[-1], "", "W7", "\U0001f600", "W7", "W70", "é49"]
    found = Vocabulary(pa.chunked_array([known])).encode(pa.array(asked))
    assert found.tolist() == [known.index(text) + 1 if text in known else 0 for text in asked]
