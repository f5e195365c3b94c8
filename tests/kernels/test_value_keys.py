import pyarrow as pa
import pytest

from tfidf_spark.kernels.value_keys import value_keys


@pytest.mark.parametrize(
    "values", [[0, -1, 2**63 - 1], ["", "\0", "ÿ" * 9], [b"", b"\0", *(b"\xff" * length for length in range(7, 11))]]
)
def test_each_value_and_null_has_one_key_of_its_own(values):
    keys = value_keys(pa.array([*values, None])).to_arrow().to_pylist()
    assert len(set(keys)) == len(values) + 1
    assert value_keys(pa.array(values)).to_arrow().to_pylist() == keys[:-1]
