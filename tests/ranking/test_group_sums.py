import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_matrix

from tfidf_spark.core.weighting import Vectors
from tfidf_spark.kernels.csr import slice_rows
from tfidf_spark.ranking.group_sums import Groups, GroupSummer

RANDOM = np.random.default_rng(0)
DENSE = RANDOM.random((200, 30)) * (RANDOM.random((200, 30)) < 0.1) * 10.0 ** RANDOM.integers(-9, 3, (200, 30))
LABELS = [[None, "", "한", *map(str, range(20))][number] for number in RANDOM.integers(0, 23, 200)]


def summed(block, shards, slack):
    """Each label's documents and weights, by the way that a job takes."""
    matrix, summer = csr_matrix(DENSE), GroupSummer(30)
    vectors, labels = Vectors(matrix.indptr.astype(np.int64), matrix.indices, matrix.data), pa.array(LABELS)
    blocks = [Groups.of(slice_rows(vectors, at, at + block), labels[at : at + block]) for at in range(0, 200, block)]
    dealt = [pair for groups in blocks for pair in summer.merged_by_shard([groups], shards)]
    totals = [summer.merged_stream((part for to, part in dealt if to == shard), slack) for shard in range(shards)]
    return sorted(
        (str(label), documents, weights.tolist())
        for labels, sizes, sums in filter(None, totals)
        for label, documents, weights in zip(
            labels.to_pylist(), sizes, Vectors(*sums[:2], sums.weights()).to_scipy(30).toarray(), strict=True
        )
    )


def test_sums_are_those_of_each_labels_rows():
    rows = {str(label): DENSE[[other == label for other in LABELS]] for label in LABELS}
    assert summed(200, 1, 0) == [
        (label, len(own), pytest.approx(own.sum(0), rel=1e-15, abs=1e-14)) for label, own in sorted(rows.items())
    ]


@pytest.mark.parametrize(("block", "shards", "slack"), [(1, 1, 0), (8, 3, 0), (50, 64, 10**6)])
def test_no_partitioning_changes_a_bit(block, shards, slack):
    assert summed(block, shards, slack) == summed(200, 1, 0)
