"""Token patterns of users' own.

Most repeat one class of characters, as `[a-z]+` and `\\b\\w{3,}\\b` do. Their matches are runs, which kernels find once
`re` has said which characters belong. `re` itself matches any other pattern.
"""

import re
import sys
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tfidf_spark.text.folding import WORD, Folded
from tfidf_spark.text.jit import Array, kernel, load8
from tfidf_spark.text.spans import Tokens, tokens_from_lists
from tfidf_spark.text.utf8 import decode
from tfidf_spark.text.words import runs

_REPEATED_CLASS = re.compile(
    r"""(?:\(\?u\))? (?P<starts_word>\\b)?
    (?P<members> \\[wWdDsS] | \[ \^? (?: \\. | [^\\\[\]^] ) (?: \\. | [^\\\[\]] )* \] ) (?P<again> (?P=members)* )
    (?: (?P<optional>\*) | \+ | \{ (?P<least>[0-9]{1,4}) ,\} ) (?P<ends_word>\\b)?""",
    re.VERBOSE,
)


class RunPattern(NamedTuple):
    members: Array  # for each code point, whether it is in the class
    least: int  # characters
    starts_word: bool
    ends_word: bool


def matches(folded: Folded, pattern: str) -> Tokens:
    """What `re.findall` finds in each document."""
    documents, run = folded.documents, as_runs(pattern)
    if not run:
        return tokens_from_lists(map(re.compile(pattern).findall, documents.to_strings()))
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
    for found in re.finditer(f"{character_class}+", everything):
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
