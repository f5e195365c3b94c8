from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.support import TINY, assert_equals_sklearn, made_up_texts, write_parquet
from tfidf_spark import UserError, build_index
from tfidf_spark.executors.local import LocalExecutor
from tfidf_spark.kernels.sharding import partition_by_hash, shard_of
from tfidf_spark.pipeline.exchange import Exchange, Rounds


def hashes_of(task):
    return np.random.default_rng(task).integers(0, 2**64, 200, np.uint64)


def merged(parts):
    return [np.concatenate([np.zeros(0, np.uint64), *parts])]


@pytest.mark.parametrize(("tasks", "shards"), [(1, 1), (3, 4), (5, 5), (40, 17), (64, 64), (100, 200)])
def test_each_key_reaches_its_shard_and_blocks_grow_with_the_tasks(tasks, shards):
    rounds, blocks = Rounds.reaching(shards, 4), Counter()

    def split(hashes, groups, own):
        for group, members in partition_by_hash(hashes, groups):
            assert group in own
            blocks[groups] += 1
            yield group, hashes[members]

    with LocalExecutor(1) as executor:
        results = Exchange(rounds, split, merged).run(
            executor, lambda task: [hashes_of(task)], range(tasks), lambda _, parts: merged(parts)[0]
        )
    (every,) = merged(map(hashes_of, range(tasks)))
    owners = shard_of(every, rounds.shards)
    assert [sorted(result) for result in results] == [sorted(every[owners == shard]) for shard in range(rounds.shards)]
    assert rounds.shards >= shards
    assert max(blocks.values()) <= 4 * max(tasks, rounds.shards)


def test_an_index_through_several_rounds(executor, tmp_path):
    texts, sizes = made_up_texts(500), replace(TINY, fan_out=2, direct_shards=0, shard_bytes=4000)
    ids = np.random.default_rng(0).permutation(400).tolist()
    options = {"upsert": True, "max_df": 0.3, "work_sizes": sizes}
    write_parquet(tmp_path / "in/a.parquet", texts[:400], ids, 50)
    build_index(tmp_path / "in", tmp_path / "index", **options)
    write_parquet(tmp_path / "in/b.parquet", [f"{text} new" for text in texts[400:]], [*ids[:50], *range(400, 450)])
    index = build_index(tmp_path / "in", tmp_path / "index", **options)
    assert_equals_sklearn(index, [*texts[50:400], *(f"{text} new" for text in texts[400:])], max_df=0.3)
    changes = {row["id"]: row["change"] for row in pq.read_table(index.info["changes"]).to_pylist()}
    assert changes == dict.fromkeys(ids[:50], "changed") | dict.fromkeys(range(400, 450), "added")


def test_an_error_passes_through_the_rounds(executor):
    def read(task):
        if task == 3:
            raise UserError("the cause")
        return [np.array([task << 62], np.uint64)]

    def split(hashes, groups, _):
        return ((group, hashes[members]) for group, members in partition_by_hash(hashes, groups))

    with pytest.raises(UserError, match=r"^the cause$"):
        Exchange(Rounds(2, 2), split, list).run(executor, read, range(4), lambda _, parts: len(list(parts)))
