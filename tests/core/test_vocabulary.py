import numpy as np
import pytest

from tfidf_spark import TfidfError, UserError
from tfidf_spark.core import vocabulary
from tfidf_spark.kernels.spans import decode, from_strings
from tfidf_spark.settings import MAX_TERMS, Settings
from tfidf_spark.text.counting import Dictionary

TERMS = Dictionary(from_strings(f"t{number}" for number in range(5000)).to_arrow(), *np.ones((2, 5000), np.int64))


@pytest.mark.parametrize("shards", [1, 7, 300])
def test_a_tied_cut_does_not_depend_on_the_shards(shards):
    settings = Settings(max_features=3)
    survivors = [vocabulary.prune(part, settings, 1, shards) for _, part in vocabulary.split(TERMS, shards)]
    assert decode(vocabulary.assemble(survivors, settings, 1).terms) == ["t0", "t1", "t10"]


def test_the_driver_gets_little_more_than_max_features():
    settings = Settings(max_features=1000)
    survivors = [vocabulary.prune(part, settings, 1, 4) for _, part in vocabulary.split(TERMS, 4)]
    assert sum(len(shard.dictionary.df) for shard in survivors) < 2000
    assert decode(vocabulary.assemble(survivors, settings, 1).terms) == sorted(decode(TERMS.terms))[:1000]
    with pytest.raises(TfidfError, match="unsure"):
        vocabulary.assemble([vocabulary.prune(TERMS, settings, 1, 4)], settings, 1)


def test_one_shard_proves_the_vocabulary_too_large():
    with pytest.raises(UserError, match=r"--min-df or --max-features, or use --hash-features"):
        vocabulary.prune(TERMS, Settings(), 1, shards=MAX_TERMS // 1000)
