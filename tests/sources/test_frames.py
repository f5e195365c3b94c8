"""Tables in memory."""

import uuid
from datetime import UTC, date, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.support import TINY, assert_equals_sklearn, made_up_texts
from tfidf_spark import UserError, build_index
from tfidf_spark.settings import Settings
from tfidf_spark.sources.frames import FrameSource

TEXTS = [*made_up_texts(600), None]
COLUMNS = {
    "id": list(range(601)),
    "review": [{"body": text} for text in TEXTS],
    "Label": ["a", "b", None] * 200 + ["a"],
}


@pytest.mark.parametrize(
    "frame",
    [
        lambda: pd.DataFrame(COLUMNS | {"unused": [object()] * 601}).astype({"Label": "category"}),
        lambda: pd.DataFrame(COLUMNS).set_index("id"),
        lambda: pl.DataFrame(COLUMNS).with_columns(
            pl.col("Label").cast(pl.Categorical), unused=pl.Series([object()] * 601)
        ),
        lambda: pl.LazyFrame(COLUMNS),
        lambda: pa.concat_tables([pa.table(COLUMNS)[:7], pa.table(COLUMNS)[7:7], pa.table(COLUMNS)[7:]]),
        lambda: pa.table(COLUMNS).to_reader(100),
    ],
)
def test_pandas_polars_and_arrow(executor, tmp_path, frame):
    index = build_index(frame(), tmp_path / "index", text_column="review.body", keep="label", work_sizes=TINY)
    assert_equals_sklearn(index, TEXTS)
    assert index.columns.to_pydict() == {"id": COLUMNS["id"], "label": COLUMNS["Label"]}


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_rows_are_numbered_and_a_frame_is_read_every_time(tmp_path, kind):
    index = build_index(kind({"text": TEXTS}), tmp_path / "index", work_sizes=TINY, token_pattern=r"\w+(?:-\w+)*")
    assert index.ids == [f"dataframe:{row + 1}" for row in range(601)]
    updated = build_index(kind({"text": ["edited", *TEXTS[1:]]}), tmp_path / "index")
    assert updated.info["drift"]["ids_changed"] == 1


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"body": ["aa"]}), "no column 'text'. Its columns are: 'body'"),
        (pl.DataFrame({"body": ["aa"]}), "no column 'text'. Its columns are: 'body'"),
        (pd.DataFrame({"text": [1]}), "not text"),
        (pd.DataFrame({"text": ["aa", 1]}), "one type"),
        (pd.DataFrame({"text": ["a\ud800"]}, dtype=object), "surrogate"),
        (pa.table({"text": pa.array([], pa.string())}), "no documents"),
        (pd.Series(["aa"]), "Series"),
    ],
)
def test_mistakes_are_named(tmp_path, frame, message):
    with pytest.raises(UserError, match=message):
        build_index(frame, tmp_path / "index")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (pd.period_range("2020", periods=2, freq="M"), "periods"),
        ([date(2020, 1, 1), datetime(2020, 1, 1, 5)], "mixes date"),
        ([date(2020, 1, 1), 5], "mixes date"),
        ([1.5, True], "mixes booleans and numbers"),
        ([datetime(2020, 1, 1), datetime(2020, 1, 1, tzinfo=UTC)], "with a zone"),
        ([{}, {}], "without fields"),
    ],
)
def test_values_that_arrow_would_change_are_refused(tmp_path, values, cause):
    with pytest.raises(UserError, match=cause):
        build_index(pd.DataFrame({"text": ["one", "two"], "k": values}), tmp_path / "index", keep=["k"])


def test_python_objects_and_single_columns_are_refused(tmp_path):
    frame = pl.DataFrame({"text": ["one"], "k": pl.Series([object()], dtype=pl.Object)})
    with pytest.raises(UserError, match="Python objects"):
        build_index(frame, tmp_path / "index", keep=["k"])
    with pytest.raises(UserError, match="to_frame"):
        build_index(frame["text"], tmp_path / "index")


def test_a_pandas_column_of_gaps_is_empty_text(tmp_path):
    frame = pd.DataFrame({"title": [float("nan")], "text": ["one"]})
    assert build_index(frame, tmp_path / "index", text_column=["title", "text"]).info["documents"] == 1


def test_parts_are_sized_with_their_categories_spelled_out():
    frame = pd.DataFrame({"text": pd.Categorical(["long " * 200] * 1000)})
    assert max(len(part.batch) for part in FrameSource.of(frame, Settings(), 10_000).parts) <= 11


def test_uuids_are_text_in_a_part_that_is_pickled(tmp_path):
    ids = pa.array([uuid.UUID(int=1).bytes], pa.uuid())
    index = build_index(pa.table({"id": ids, "text": ["a-b"]}), tmp_path, token_pattern=r"\w+(?:-\w+)*", cores=1)
    assert index.ids == [str(uuid.UUID(int=1))]


def test_replaced_characters_are_counted(tmp_path):
    frame = pa.table({"text": pa.array([b"caf\xe9 au lait"], pa.binary_view())})
    index = build_index(frame, tmp_path, decode_error="replace", cores=1)
    assert index.info["notes"] == ["Documents in which broken characters were replaced: 1."]
