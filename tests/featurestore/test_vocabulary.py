import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from citehop.featurestore.vocabulary import Vocabulary

KNOWN = [-(2**63), -7, 0, 7, 10, 2**63 - 1]
NEAR_MISSES = ["-0", "007", "+7", " 7", "7\n", "7.0", "0x7", "", "-", "٧", str(2**63), str(-(2**63) - 1), "9" * 25]


@given(st.lists(st.sampled_from([*map(str, KNOWN), *NEAR_MISSES]) | st.integers().map(str)))
def test_a_text_is_an_integer_id_only_as_that_integer_is_written(texts):
    index = {str(known): position for position, known in enumerate(KNOWN, 1)}
    vocabulary = Vocabulary(pa.chunked_array([KNOWN]))
    for given_ids in (pa.array(texts, pa.string()), pa.chunked_array([texts], pa.string())):
        assert vocabulary.encode(given_ids).tolist() == [index.get(text, 0) for text in texts]
