import pickle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from tfidf_spark.spark.cluster import Cluster
from tfidf_spark.spark.parcels import pack


@pytest.mark.parametrize("mapped", [True, False])
def test_a_parcel_arrives_whole_and_outlives_its_file(tmp_path, mapped):
    odd, numbers, texts = np.ones(2**20 + 3, np.uint8), np.arange(2**20), pa.array(["é" * 2**20, None])
    sent = pickle.dumps(pack((odd, numbers, texts, "small"), str(tmp_path) if mapped else None))
    assert (len(sent) < 2000) == mapped
    first, second = pickle.loads(sent).value, pickle.loads(sent).value
    for file in tmp_path.iterdir():
        file.unlink()
    first[1][:] = 0  # no other receiver sees this
    np.testing.assert_array_equal(second[0], odd)
    np.testing.assert_array_equal(second[1], numbers)
    assert second[1].flags.aligned
    assert second[2:] == (texts, "small")


def test_large_values_cross_a_shuffle_and_leave_no_files(spark):
    from pyspark import SparkFiles

    cluster, folder = Cluster(), Path(SparkFiles.getRootDirectory())
    before = set(folder.rglob("*"))
    with cluster.sharing(np.arange(2**20)) as shared:
        sums = cluster.exchange(
            lambda item: [(shard, shared.value * item) for shard in range(2)], [1, 2], lambda _, parts: sum(parts), 2
        )
    np.testing.assert_array_equal(sums, [3 * np.arange(2**20)] * 2)
    assert set(folder.rglob("*")) == before
