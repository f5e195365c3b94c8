import numpy as np
import pytest

from tfidf_spark.core.weighting import Vectors
from tfidf_spark.kernels.arrays import offsets_of
from tfidf_spark.ranking.top_k import heaviest


@pytest.mark.parametrize("k", [1, 10, 200, 10**9])
def test_short_and_long_rows_rank_alike(k):
    random = np.random.default_rng(0)
    lengths = [0, 1, 15, 16, 17, 255, 256, 257, 0, 400]
    columns = [random.permutation(500)[:length].astype(np.int32) for length in lengths]
    weights = [random.choice([-2.5, -1e-9, 0.0, 1e-300, 0.5, np.nextafter(0.5, 1), 7], length) for length in lengths]
    tie_order = random.permutation(500).astype(np.int32)
    ranking = heaviest(Vectors(offsets_of(lengths), np.concatenate(columns), np.concatenate(weights)), k, tie_order)
    assert list(zip(*ranking, strict=True)) == [
        (row, rank + 1, number, -weight)
        for row in range(len(lengths))
        for rank, (weight, number) in enumerate(sorted(zip(-weights[row], tie_order[columns[row]], strict=True))[:k])
    ]
