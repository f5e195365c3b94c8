import pytest

from tfidf_spark import UserError
from tfidf_spark.settings import Settings
from tfidf_spark.storage.locations import locate


def test_a_count_is_not_a_share():
    count, share = (Settings().override({"max_df": text}) for text in ("1", "1.0"))
    assert (type(count.max_df), type(share.max_df)) == (int, float)
    assert count.differences(share) == ["max_df"]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"min_df": 0}, "--min-df"),
        ({"min_df": True}, "--min-df"),
        ({"max_df": 1.5}, "--max-df"),
        ({"max_df": "nan"}, "--max-df"),
        ({"min_df": 5, "max_df": 2}, "--max-df"),
        ({"ngram_range": (2, 1)}, "--ngram-range"),
        ({"ngram_range": 2}, "--ngram-range"),
        ({"token_pattern": "(a)(b)"}, "capturing group"),
        ({"token_pattern": "("}, "--token-pattern"),
        ({"analyzer": "char", "stop_words": "english"}, "--stop-words"),
        ({"hash_features": 8, "min_df": 2}, "--min-df"),
        ({"hash_features": 8, "max_df": 1}, "--max-df"),
        ({"hash_features": 2**31}, "limit"),
        ({"weighting": "bm25", "sublinear_tf": True}, "--sublinear-tf"),
        ({"tokenizer": str.split}, "TfidfVectorizer"),
        ({"stemmer": "klingon"}, "--stemmer"),
        ({"stop_words": "no-such-file"}, "--stop-words"),
        ({"vocabulary": ["a", "a"]}, "repeated"),
        ({"encoding": "hex"}, "--encoding"),
        ({"keep": ["features"]}, "--keep"),
        ({"mindf": 2}, "Did you mean min_df"),
    ],
)
def test_bad_options_are_named(options, named):
    with pytest.raises(UserError, match=named):
        Settings().override(options)


def test_word_lists_as_windows_saves_them(tmp_path):
    (tmp_path / "words").write_bytes("\ufeffthe\r\n그리고\r\n\r\n".encode())
    settings = Settings().override({"stop_words": tmp_path / "words", "vocabulary": str(tmp_path / "words")})
    assert settings.stop_words == settings.vocabulary == ("the", "그리고")


@pytest.mark.parametrize("uri", ["s3a://key:hunter2/x@bucket/path", "abfs://c@account/x?sv=1&sig=hunter2"])
def test_credentials_in_a_uri_are_refused_unseen(uri):
    with pytest.raises(UserError, match="credentials") as error:
        locate(uri)
    assert "hunter2" not in str(error.value)
