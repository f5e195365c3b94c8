"""Notice a corpus that is written mostly in a script that the default token pattern breaks."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from tfidf_spark.kernels.spans import decode, text_column
from tfidf_spark.settings import DEFAULT_TOKEN_PATTERN, Settings

_SAMPLE_DOCUMENTS, _SAMPLE_CHARACTERS = 40, 100
_INDIC = ["DEVANAGARI", "BENGALI", "GURMUKHI", "GUJARATI", "ORIYA", "TAMIL", "TELUGU", "KANNADA", "MALAYALAM"]
_BY_NAME = {"HANGUL": "ko", "CJK": "zh", "HIRAGANA": "ja", "KATAKANA": "ja"}
_BY_NAME |= dict.fromkeys([*_INDIC, "SINHALA"], "unicode") | dict.fromkeys(
    ["THAI", "LAO", "KHMER", "MYANMAR"], "unspaced"
)
_CLAUSES = "whole clauses become terms. Try --tokenizer cjk"
_ADVICE = {
    "ko": "The text is mostly Korean, and particles stay on words. "
    "Try --tokenizer cjk, or the slower ko for real words.",
    "zh": f"The text is mostly Chinese, and {_CLAUSES}, or the slower zh for real words.",
    "ja": f"The text is mostly Japanese, and {_CLAUSES}, or the slower ja for real words.",
    "unspaced": f"The text is mostly in a script without spaces between words, and {_CLAUSES}.",
    "unicode": "The text is mostly in a script whose words the default pattern cuts at every vowel sign. "
    "Try --tokenizer unicode.",
}


def sample_scripts(texts: pa.Array) -> Counter[str]:
    """How many letters of a small sample fall to each kind of script."""
    step = max(1, len(texts) // _SAMPLE_DOCUMENTS)
    sample = pa.concat_arrays([texts.slice(row, 1) for row in range(0, len(texts), step)])
    starts = pc.utf8_slice_codeunits(sample, 0, _SAMPLE_CHARACTERS).drop_null()
    letters = Counter("".join(decode(starts.cast(pa.large_binary()))))
    scripts: Counter[str] = Counter()
    for letter, count in letters.items():
        if unicodedata.category(letter)[0] in "LM":
            scripts[_BY_NAME.get(unicodedata.name(letter, "").partition(" ")[0], "other")] += count
    return scripts


def tokenizer_advice(scripts: Mapping[str, float], settings: Settings) -> str | None:
    """None if the options show that the user has seen to it."""
    if (
        settings.analyzer != "word"
        or settings.token_pattern != DEFAULT_TOKEN_PATTERN
        or settings.tokenizer not in (None, "unicode")
    ):
        return None
    shares = dict(scripts)
    if shares.get("ja", 0) > shares.get("zh", 0) / 4:  # Japanese is written with Chinese characters too
        shares["ja"] += shares.pop("zh", 0)
    most = (script for script, share in shares.items() if share > sum(shares.values()) / 2)
    return next((_ADVICE.get(script) for script in most if script != settings.tokenizer), None)


def advice_on_texts(texts: Iterable[str], settings: Settings) -> str | None:
    return tokenizer_advice(sample_scripts(text_column(texts)), settings)
