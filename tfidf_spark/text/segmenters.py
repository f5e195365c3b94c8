"""Word segmenters for languages in which spaces do not delimit terms. Each is loaded once a process."""

import csv
import json
import re
import tempfile
import threading
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from importlib import resources
from typing import Any, Literal

from tfidf_spark.errors import UserError

Segment = Callable[[str], list[str]]
Words = tuple[str, ...]

_HAS_WORD_CHARACTER = re.compile(r"\w").search
_SURROGATE = re.compile("[\ud800-\udfff]")
# Sudachi refuses more than 49,149 bytes. Cut after a sentence if there is one, else at a space, else anywhere.
_PASSAGE = re.compile(r".{1,4000}\Z|.{1,4000}[\n。！？.!?]|.{1,4000}\s|.{1,4000}", re.DOTALL)
_PROPER_NOUN = ("名詞", "固有名詞", "一般", "*", "*", "*")
_USER_WORD_SCORE = 5.0  # enough to beat Kiwi's reading of the word as several
# Kiwi's tags for particles, endings, derivational suffixes, the copula, and punctuation.
_KOREAN_GRAMMAR = ("J", "E", "XS", "VCP", "Z_", "SF", "SP", "SS", "SE", "SO")


def _korean(words: Words, tags: Words) -> Segment:
    from kiwipiepy import Kiwi

    kiwi = Kiwi(num_workers=1)  # Spark already runs a task on every core
    for word in words:
        kiwi.add_user_word(word, "NNP", _USER_WORD_SCORE)
    listed, is_kept = tags or _KOREAN_GRAMMAR, bool(tags)
    return lambda text: [token.form for token in kiwi.tokenize(text) if token.tag.startswith(listed) == is_kept]


def _chinese(words: Words, tags: Words) -> Segment:
    import rjieba

    jieba = rjieba.Jieba()
    if words and not hasattr(jieba, "add_word"):
        raise UserError("--user-words needs a newer rjieba. Run `pip install --upgrade rjieba` on all machines.")
    for word in words:
        jieba.add_word(word, None, "nz")  # a proper noun
    if not tags:
        return lambda text: list(jieba.cut_for_search(text))
    return lambda text: [
        part for word, tag in jieba.tag(text) if tag.startswith(tags) for part in jieba.cut_for_search(word)
    ]


def _japanese(words: Words, tags: Words) -> Segment:
    dictionary, lock = _sudachi(words), threading.Lock()
    tokenizer = (getattr(dictionary, "tokenizer", None) or dictionary.create)()  # renamed in SudachiPy 0.7

    def segment(text: str) -> list[str]:
        with lock:
            morphemes = tokenizer.tokenize(text)
            return [
                each.dictionary_form()
                for each in morphemes
                if not tags or "-".join(each.part_of_speech()).startswith(tags)
            ]

    return segment


def _sudachi(words: Words) -> Any:
    """Sudachi takes words only as a compiled file, which it maps into memory."""
    from sudachipy import Dictionary
    from sudachipy.sudachipy import build_user_dic

    if not words:
        return Dictionary()
    system = str(resources.files("sudachidict_core") / "resources/system.dic")
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/words.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(
                [word.lower(), 4786, 4786, -5000, word, *_PROPER_NOUN, word, word, *"*****"] for word in words
            )
        build_user_dic(system=system, lex=[f"{folder}/words.csv"], output=f"{folder}/words.dic")
        return Dictionary(json.dumps({"userDict": [f"{folder}/words.dic"]}))


class Segmenter:
    def __init__(self, language: str, words: Words, tags: Words) -> None:
        # NFKC would turn ㅋㅋ and ㅠㅠ into conjoining letters, which Kiwi does not know.
        self._form: Literal["NFC", "NFKC"] = "NFC" if language == "ko" else "NFKC"
        make = {"ko": _korean, "zh": _chinese, "ja": _japanese}[language]
        self._segment = make(tuple(dict.fromkeys(map(self._normalized, words))), tags)

    def __call__(self, text: str) -> list[str]:
        passages = _PASSAGE.findall(self._normalized(text))
        return [word for passage in passages for word in self._segment(passage) if _HAS_WORD_CHARACTER(word)]

    def of_query(self, text: str) -> list[str]:
        """Out of context, 파도 (wave) reads as 파 (leek) and a particle. So a query of one word also counts whole."""
        tokens, words = self(text), re.findall(r"\w+", self._normalized(text))
        return tokens + words if len(words) == 1 and words[0] not in tokens else tokens

    def _normalized(self, text: str) -> str:
        return unicodedata.normalize(self._form, _SURROGATE.sub(" ", text))


segmenter = lru_cache(4)(Segmenter)
