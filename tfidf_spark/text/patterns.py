"""Token patterns. Python's `re` defines the tokens, but runs over all text only when nothing quicker gives the same.

Most patterns repeat one class of characters, as `[a-z]+` does: kernels find those runs. Most others cannot match or
see past white space and most punctuation, so `re` need only see each distinct word once.
"""

import re
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from tfidf_spark.kernels.jit import Array, kernel, load8
from tfidf_spark.kernels.spans import Spans, Tokens, tokens_from_lists
from tfidf_spark.settings import DEFAULT_TOKEN_PATTERN
from tfidf_spark.text.folding import WORD, Folded
from tfidf_spark.text.memo import WordMemo
from tfidf_spark.text.utf8 import decode
from tfidf_spark.text.words import runs, words

_CLASS = r"\\[wWdDsS] | \[ \^? (?: \\. | [^\\\[\]^] ) (?: \\. | [^\\\[\]] )* \]"
_REPEATED_CLASS = re.compile(
    rf"""(?:\(\?u\))? (?P<starts_word>\\b)? (?P<members> {_CLASS} ) (?P<again> (?P=members)* )
    (?: (?P<optional>\*) | \+ | \{{ (?P<least>[0-9]{{1,4}}) ,\}} ) (?P<ends_word>\\b)?""",
    re.VERBOSE,
)
# Anchors, the dot, back references and other flags are left out.
_PART = re.compile(
    rf"""\(\? (?: [iu]+\) | [:=!] | <[=!] ) | \( (?!\?) | [)|*+?{{}}] | \\b
    | (?P<character> {_CLASS} | \\u[0-9a-fA-F]{{4}} | \\[^0-9a-zA-Z] | [^\\\[(^$.] )""",
    re.VERBOSE,
)


class RunPattern(NamedTuple):
    members: Array  # for each code point, whether it is in the class
    least: int  # characters
    starts_word: bool
    ends_word: bool


def tokenizer(pattern: str) -> Callable[[Folded], Tokens]:
    """A function for one thread at a time."""
    if pattern == DEFAULT_TOKEN_PATTERN:
        return words
    if run := as_runs(pattern):
        return partial(_find_runs, run)

    def find_all(texts: Spans) -> Tokens:
        return tokens_from_lists(map(re.compile(pattern).findall, texts.to_strings()))

    if stays_within_words(pattern):
        memo, word = WordMemo(find_all), RunPattern(_seen_by(pattern), 1, False, False)
        return lambda folded: memo(_find_runs(word, folded))
    return lambda folded: find_all(folded.documents)


@lru_cache(8)
def stays_within_words(pattern: str) -> bool:
    """Whether every part is one that we know, and white space looks to it like the end of the text."""
    parts = list(_PART.finditer(pattern))
    if sum(len(part[0]) for part in parts) < len(pattern) or re.search(pattern, "") or re.search(pattern, "  "):
        return False
    spaces = "".join(map(chr, np.flatnonzero(_members(r"\s"))))
    return not any(part["character"] and re.search(part["character"], spaces) for part in parts)


@lru_cache(8)
def _seen_by(pattern: str) -> Array:
    """The code points that such a pattern can tell from the end of the text."""
    parts = list(_PART.finditer(pattern))
    flags = "(?i)" * any(re.fullmatch(r"\(\?u*i[iu]*\)", part[0]) for part in parts)
    # A brace that is no quantifier stands for itself, and `\b` sees all word characters.
    characters = {part["character"] or {"{": "[{]", "}": "[}]"}.get(part[0], r"\w") for part in parts}
    return _members(f"{flags}(?:{'|'.join(characters)})")


def _find_runs(run: RunPattern, folded: Folded) -> Tokens:
    documents = folded.documents
    inside = np.zeros_like(folded.classes)
    _mark_members(*documents, run.members, inside)
    found = runs(documents, inside, keep_single=run.least == 1)
    if run.least <= 2 and not (run.starts_word or run.ends_word):
        return found
    kept = np.empty(found.spans.size, np.bool_)
    _check_runs(*found.spans, folded.classes, run.least, run.starts_word, run.ends_word, kept)
    return found.where(kept)


@lru_cache(8)
def as_runs(pattern: str) -> RunPattern | None:
    if not (parts := _REPEATED_CLASS.fullmatch(pattern)):
        return None
    least = len(parts["again"]) // len(parts["members"]) + int(parts["least"] or not parts["optional"])
    members, bounds = _members(parts["members"]), (bool(parts["starts_word"]), bool(parts["ends_word"]))
    # If the class has more than word characters, a boundary may lie inside a run.
    if not least or (any(bounds) and (members > _members(r"\w")).any()):
        return None
    return RunPattern(members, least, *bounds)


@lru_cache(8)
def _members(character_class: str) -> Array:
    members = np.zeros(sys.maxunicode + 1, np.uint8)
    everything = np.arange(len(members), dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    for found in re.finditer(f"{character_class}++", everything):
        members[found.start() : found.end()] = 1
    return members


@kernel
def _mark_members(data: Array, starts: Array, ends: Array, members: Array, inside: Array) -> None:
    for row in range(len(starts)):
        member = members[0]
        for position in range(starts[row], ends[row]):
            byte = data[np.uint64(position)]
            if byte < 0x80:
                member = members[byte]
            elif byte >= 0xC0:
                member = members[decode(np.int64(load8(data, position)))[0]]
            inside[np.uint64(position)] = member


@kernel
def _check_runs(
    data: Array, starts: Array, ends: Array, classes: Array, least: int, starts_word: bool, ends_word: bool, kept: Array
) -> None:
    for i in range(len(starts)):
        characters = 0
        for position in range(starts[i], min(ends[i], starts[i] + 4 * least) if least > 2 else 0):
            characters += data[np.uint64(position)] & 0xC0 != 0x80
        open_before = starts[i] == 0 or classes[starts[i] - 1] != WORD
        open_after = classes[ends[i]] != WORD
        kept[i] = (least <= 2 or characters >= least) & (open_before >= starts_word) & (open_after >= ends_word)
