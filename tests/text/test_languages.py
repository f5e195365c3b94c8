"""`cjk`, the segmenters' options, stop words by language, and queries of one word."""

import itertools
import sys
import unicodedata

import pyarrow.parquet as pq
import pytest
import rjieba
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import documents, terms, write_parquet
from tfidf_spark import Index, TfidfVectorizer, UserError, build_index
from tfidf_spark.languages import STOP_WORD_LANGUAGES
from tfidf_spark.settings import Settings

SINGLE = (
    "CJK UNIFIED",
    "CJK COMPATIBILITY IDEOGRAPH",
    "HANGUL SYLLABLE",
    "IDEOGRAPHIC ITER",
    "IDEOGRAPHIC CLOS",
    "IDEOGRAPHIC NUM",
)
PAIRED = ("HANGUL", "HIRAGANA", "KATAKANA", "HENTAIGANA", "COMBINING KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


def plain_cjk(text):
    def kind(c):
        is_word = c.isalnum() or c in "_\u200c\u200d" or unicodedata.category(c)[0] == "M"
        return is_word and ("pairs" if unicodedata.name(c, "").startswith(SINGLE + PAIRED) else "word")

    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    for is_word, characters in itertools.groupby(folded, lambda c: bool(kind(c))):
        runs = [(name, "".join(run)) for name, run in itertools.groupby(characters, kind)] if is_word else []
        for name, run in runs:
            if name == "pairs" and len(run) > 1:
                for i, c in enumerate(run):
                    yield from [c] * unicodedata.name(c).startswith(SINGLE) + [run[i : i + 2]] * (i + 1 < len(run))
            elif len(run) > 1 or len(runs) > 1 or unicodedata.name(run, "").startswith(SINGLE):
                yield run


def test_cjk_keeps_the_digit_that_tells_two_names_apart():
    assert terms(["제1공장 a 1"], tokenizer="cjk") == [["제", "1", "공", "공장", "장"]]


@settings(max_examples=500)
@given(st.lists(documents | st.text("가각한ㅋ中文々かカーกั้ລកမa1 ,\u1100\u1161\u3099ｶﾞ𠮷") | st.text(), max_size=6))
def test_cjk_equals_plain_python(texts):
    assert terms(texts, tokenizer="cjk") == [list(plain_cjk(text)) for text in texts]


def test_cjk_equals_plain_python_for_every_character():
    characters = [c for c in map(chr, range(sys.maxunicode + 1)) if unicodedata.category(c) not in ("Cn", "Co", "Cs")]
    texts = [f"{c}{c} a{c}中" for c in characters]
    assert [
        text for text, found in zip(texts, terms(texts, tokenizer="cjk"), strict=True) if found != list(plain_cjk(text))
    ] == []


@pytest.mark.parametrize(
    ("text", "word"), [("오늘은 물이 맑다", "물"), ("我的猫很小", "猫"), ("ฉันชอบกินข้าวผัดมาก", "ข้าว")]
)
def test_advice_leads_to_a_search_that_works(cli, tmp_path, text, word):
    corpus, index = write_parquet(tmp_path / "a.parquet", [text * 3, "other"]), tmp_path / "index"
    assert "--tokenizer cjk" in cli("index", corpus, "-o", index, "--tokenizer", "unicode").stderr
    assert "--tokenizer cjk" in cli("search", index, word).stderr
    cli("index", corpus, "-o", index, "--min-df", 1, "--sublinear-tf")  # reads no text
    cli("report", index, "-o", tmp_path / "r.html")
    assert "--tokenizer cjk" in (tmp_path / "r.html").read_text()
    assert "Try" not in cli("index", corpus, "-o", index, "--tokenizer", "cjk").stderr
    assert [hit["id"] for hit in Index.open(index).search(word)] == [0]


def test_a_query_of_one_korean_word_finds_it(executor, cli, tmp_path):
    corpus = write_parquet(tmp_path / "a.parquet", ["오늘은 파도가 높다", "국에 파를 넣었다"])
    index = build_index(corpus, tmp_path / "index", tokenizer="ko")
    assert index.search("파도")[0]["id"] == index.search(" 파도? ", scoring="cosine")[0]["id"] == 0
    assert [hit["id"] for hit in index.search("파를")] == [1]
    assert index.transform(["파도"], queries=True)[0, index.vocabulary.index("파도")] > 0
    assert cli("search", index.location, "파도", "-o", tmp_path / "hits").status == 0
    assert pq.read_table(tmp_path / "hits")["neighbor_id"][0].as_py() == 0


@pytest.mark.parametrize(
    ("tokenizer", "text", "word", "tag", "nouns"),
    [
        ("ko", "이 영화 꿀잼 보장하고 웃었다", "꿀잼", "NN", ["영화", "꿀잼", "보장"]),
        ("zh", "我很喜欢蓝瘦香菇的味道", "蓝瘦香菇", "n", ["香菇", "蓝瘦香菇", "味道"]),
        ("ja", "私は猫又食堂で魚を食べた", "猫又食堂", "名詞", ["猫又食堂", "魚"]),
    ],
)
def test_user_words_and_parts_of_speech_are_stored_with_the_index(cli, tmp_path, tokenizer, text, word, tag, nouns):
    if tokenizer == "zh" and not hasattr(rjieba.Jieba, "add_word"):
        pytest.skip("this rjieba takes no words")
    assert word not in terms([text], tokenizer=tokenizer)[0]
    (tmp_path / "words.txt").write_text(f"\ufeff{word} \r\n\r\n")
    options = ["--tokenizer", tokenizer, "--user-words", tmp_path / "words.txt", "--parts-of-speech", tag]
    assert cli("index", write_parquet(tmp_path / "a.parquet", [text]), "-o", tmp_path / "index", *options).status == 0
    (tmp_path / "words.txt").unlink()
    index = Index.open(tmp_path / "index")
    assert (index.vocabulary, index.transform([text]).nnz) == (sorted(nouns), len(nouns))
    assert word not in terms([text], tokenizer=tokenizer)[0]


def test_options_that_would_do_nothing_are_refused():
    for options, phrase in [
        ({"tokenizer": "cjk", "user_words": ["꿀잼"]}, "ko, zh and ja"),
        ({"tokenizer": "ko", "parts_of_speech": "noun"}, "NNG"),
        ({"tokenizer": "ko", "user_words": ["꿀잼\tNNG"]}, "without spaces"),
        ({"stop_words": "tamil"}, "korean"),
    ]:
        with pytest.raises(UserError, match=phrase):
            Settings().override(options)


def test_stop_words_by_language():
    assert all(len(Settings().override({"stop_words": name}).stop_words) > 20 for name in STOP_WORD_LANGUAGES)
    assert terms(["Der Hund und die Katze"], stop_words="german") == [["hund", "katze"]]
    vectorizer = TfidfVectorizer(stop_words="korean", tokenizer="unicode").fit(["그리고 영화"])
    assert list(vectorizer.get_feature_names_out()) == ["영화"]
