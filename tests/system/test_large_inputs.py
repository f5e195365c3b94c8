import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import EXAMPLE, assert_equals_sklearn, made_up_texts, reference, write_parquet
from tests.system.processes import run
from tfidf_spark import Index

pytestmark = pytest.mark.system


def test_a_100_mb_document_among_small_ones(tmp_path):
    page = " ".join(made_up_texts(5000, words=20_000)) + " "
    texts = [*EXAMPLE, page * (10**8 // len(page.encode()) + 1), *EXAMPLE]
    assert (
        run("tfidf-spark", "index", write_parquet(tmp_path / "a.parquet", texts), "-o", tmp_path / "index").status == 0
    )
    assert_equals_sklearn(Index.open(tmp_path / "index"), texts)


def test_more_than_2_gib_of_text_in_one_row_group(tmp_path):
    distinct = [f"{text} " * 3000 for text in EXAMPLE]
    copies = 2**31 // sum(map(len, distinct)) + 100
    column = pa.chunked_array([pa.array(distinct)] * copies)
    pq.write_table(pa.table({"text": column}), tmp_path / "a.parquet", use_dictionary=False, compression="zstd")
    metadata = pq.read_metadata(tmp_path / "a.parquet")
    assert (metadata.num_row_groups, metadata.row_group(0).total_byte_size > 2**31) == (1, True)
    assert run("tfidf-spark", "index", tmp_path / "a.parquet", "-o", tmp_path / "index", "--no-smooth-idf").status == 0
    # Unsmoothed, the IDF of a repeated corpus is that of one copy.
    expected = np.tile(reference(distinct, smooth_idf=False).transform(distinct).toarray(), (copies, 1))
    np.testing.assert_allclose(Index.open(tmp_path / "index").to_scipy().toarray(), expected, rtol=0, atol=1e-12)
