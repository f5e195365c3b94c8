"""Notice a corpus that is written mostly in a script that the default token pattern breaks."""

import unicodedata
from collections import Counter
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

_SAMPLE_DOCUMENTS, _SAMPLE_CHARACTERS = 40, 100
_INDIC = ["DEVANAGARI", "BENGALI", "GURMUKHI", "GUJARATI", "ORIYA", "TAMIL", "TELUGU", "KANNADA", "MALAYALAM"]
_BY_NAME = {"HANGUL": "ko", "CJK": "zh", "HIRAGANA": "ja", "KATAKANA": "ja"}
_BY_NAME |= dict.fromkeys([*_INDIC, "SINHALA"], "unicode") | dict.fromkeys(
    ["THAI", "LAO", "KHMER", "MYANMAR"], "unspaced"
)
_ADVICE = {
    "ko": "The text is mostly Korean, and the default pattern leaves particles on words. Try --tokenizer ko.",
    "zh": "The text is mostly Chinese, and the default pattern takes whole clauses as terms. Try --tokenizer zh.",
    "ja": "The text is mostly Japanese, and the default pattern takes whole clauses as terms. Try --tokenizer ja.",
    "unicode": "The text is mostly in a script whose words the default pattern cuts at every vowel sign. "
    "Try --tokenizer unicode.",
    "unspaced": "The text is mostly in a script without spaces between words. Try --analyzer char --ngram-range 2 4.",
}


def sample_scripts(texts: pa.Array) -> Counter[str]:
    """How many letters of a small sample fall to each kind of script."""
    step = max(1, len(texts) // _SAMPLE_DOCUMENTS)
    sample = pa.concat_arrays([texts.slice(row, 1) for row in range(0, len(texts), step)])
    letters = Counter("".join(filter(None, pc.utf8_slice_codeunits(sample, 0, _SAMPLE_CHARACTERS).to_pylist())))
    scripts: Counter[str] = Counter()
    for letter, count in letters.items():
        if unicodedata.category(letter)[0] in "LM":
            scripts[_BY_NAME.get(unicodedata.name(letter, "").partition(" ")[0], "other")] += count
    return scripts


def tokenizer_advice(scripts: Mapping[str, float]) -> str | None:
    shares = dict(scripts)
    if shares.get("ja", 0) > shares.get("zh", 0) / 4:  # Japanese is written with Chinese characters too
        shares["ja"] += shares.pop("zh", 0)
    return next((_ADVICE.get(script) for script, share in shares.items() if share > sum(shares.values()) / 2), None)
