"""Word segmenters for languages in which spaces do not delimit terms. Each is loaded once a process."""

import re
import threading
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache

Segmenter = Callable[[str], list[str]]

_HAS_WORD_CHARACTER = re.compile(r"\w").search
_SURROGATE = re.compile("[\ud800-\udfff]")
# Sudachi refuses more than 49,149 bytes. Cut after a sentence if there is one, else at a space, else anywhere.
_PASSAGE = re.compile(r".{1,4000}\Z|.{1,4000}[\n。！？.!?]|.{1,4000}\s|.{1,4000}", re.DOTALL)
# Kiwi's tags for particles, endings, derivational suffixes, the copula, and punctuation.
_KOREAN_GRAMMAR = ("J", "E", "XS", "VCP", "Z_", "SF", "SP", "SS", "SE", "SO")


def _korean() -> Segmenter:
    from kiwipiepy import Kiwi

    kiwi = Kiwi(num_workers=1)  # Spark already runs a task on every core
    return lambda text: [token.form for token in kiwi.tokenize(text) if not token.tag.startswith(_KOREAN_GRAMMAR)]


def _chinese() -> Segmenter:
    import rjieba

    return lambda text: list(rjieba.cut_for_search(text))


def _japanese() -> Segmenter:
    from sudachipy import Dictionary

    dictionary = Dictionary()
    tokenizer = (getattr(dictionary, "tokenizer", None) or dictionary.create)()  # renamed in SudachiPy 0.7
    lock = threading.Lock()

    def segment(text: str) -> list[str]:
        with lock:
            return [morpheme.dictionary_form() for morpheme in tokenizer.tokenize(text)]

    return segment


@cache
def segmenter(language: str) -> Segmenter:
    segment = {"ko": _korean, "zh": _chinese, "ja": _japanese}[language]()

    def tokens(text: str) -> Iterator[str]:
        # NFKC would turn ㅋㅋ and ㅠㅠ into conjoining letters, which Kiwi does not know.
        text = unicodedata.normalize("NFC" if language == "ko" else "NFKC", _SURROGATE.sub(" ", text))
        for passage in _PASSAGE.findall(text):
            yield from filter(_HAS_WORD_CHARACTER, segment(passage))

    return lambda text: list(tokens(text))
