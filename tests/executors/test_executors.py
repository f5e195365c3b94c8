"""What every executor promises."""

import os

import numpy as np
import pyarrow as pa
import pytest

from tfidf_spark import UserError


def test_results_keep_their_order(executor):
    assert executor.map(lambda number: number**2, range(7)) == [0, 1, 4, 9, 16, 25, 36]
    assert executor.map(abs, [-1, -2, 3], holds_gil=True) == [1, 2, 3]
    assert executor.map(abs, []) == []


def test_large_values_cross_a_broadcast_and_a_shuffle(executor):
    with executor.broadcast((np.arange(2**20), pa.array(["é" * 2**20, None]))) as sent:
        gathered = executor.shuffle(
            lambda item: [(shard, (sent.value[0] * (item + shard), sent.value[1])) for shard in range(2)],
            [1, 2],
            lambda shard, parts: (shard, *zip(*parts, strict=True)),
            2,
        )
    for shard, numbers, texts in gathered:
        np.testing.assert_array_equal(sum(numbers), (3 + 2 * shard) * np.arange(2**20))
        assert [text.to_pylist() for text in texts] == [["é" * 2**20, None]] * 2
    assert [shard for shard, *_ in gathered] == [0, 1]


def test_an_error_of_ours_arrives_as_it_was_raised(executor):
    def task(number):
        if number == 3:
            raise UserError("the 한 cause")

    with pytest.raises(UserError, match=r"^the 한 cause$"):
        executor.map(task, range(6))
    assert executor.map(os.path.basename, ["a/b"]) == ["b"]


def test_work_goes_on_beside_the_driver(executor):
    with executor.meanwhile(lambda: executor.map(abs, [-1, -2])) as other:
        assert executor.map(abs, [-3]) == [3]
    assert other.result() == [1, 2]
