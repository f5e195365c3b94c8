import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import read
from tfidf_spark import UserError
from tfidf_spark.settings import Settings
from tfidf_spark.sources.files.delimited_cuts import cuts_of, scan_quotes
from tfidf_spark.sources.files.listing import list_inputs
from tfidf_spark.sources.interface import Split

LEAD = [(str(row), "plain") for row in range(100)]


def find_cuts(path, content, stretch=50, **options):
    settings = Settings().override(options)
    path.write_bytes(content.encode(settings.encoding))
    (file,) = list_inputs([str(path)], None).files
    halves = Split(file, 0, file.size // 2), Split(file, file.size // 2, file.size)
    return cuts_of(stretch_found for half in halves for stretch_found in scan_quotes(half, settings, stretch))


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([("id", "text"), *rows])
    return text.getvalue()


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.sampled_from(['"', ",", "\n", "\r\n", "7,x", "한", "id,text"]), max_size=9), min_size=5),
    st.integers(3, 60),
    st.sampled_from(["utf-8", "utf-8-sig", "cp949"]),
    st.sampled_from([{}, {"quoting": csv.QUOTE_ALL, "lineterminator": "\n"}, {"delimiter": ";"}]),
)
def test_quoted_line_breaks_are_never_cut(tmp_path_factory, texts, stretch, encoding, dialect):
    rows = LEAD + [(f"r{row}", "".join(text)) for row, text in enumerate(texts)]
    path = tmp_path_factory.mktemp("cuts") / "a.csv"
    cuts = find_cuts(path, as_csv(rows, **dialect), stretch, encoding=encoding)
    assert cuts
    assert read(path, cuts=cuts, encoding=encoding) == rows


@pytest.mark.parametrize(
    ("name", "odd", "options", "is_cut"),
    [
        ("a.csv", 'x,5" nail\ny,6" nail\n', {}, False),
        ("a.csv", 'x,"open\n', {"quotes": False}, True),
        ("a.csv", "\n\nid,text\n", {}, True),
        ("a.tsv", 'x\t5" nail\n', {}, True),
        ("a.tsv", 'x\t"two\nlines"\n', {}, False),
        ("a.tsv", 'x\t"two\nlines"\n', {"quotes": True}, True),
    ],
)
def test_a_file_is_cut_only_if_that_changes_nothing(tmp_path, name, odd, options, is_cut):
    regular = as_csv(LEAD, delimiter="," if name == "a.csv" else "\t")
    cuts = find_cuts(tmp_path / name, f"Title\n\n{regular}{odd}{regular}", **options)
    assert bool(cuts) == is_cut
    assert read(tmp_path / name, cuts=cuts, **options) == read(tmp_path / name, **options)


def test_faults_keep_their_line_in_the_file(tmp_path):
    path, regular = tmp_path / "a.csv", as_csv([*LEAD, ("x", "two\nlines"), *LEAD])
    assert not find_cuts(path, f'{regular}y,"open\n')
    cuts = find_cuts(path, f"{regular}1,2,3\n")
    assert cuts
    with pytest.raises(UserError, match="line 204: the record has 3 fields"):
        read(path, cuts=cuts)
