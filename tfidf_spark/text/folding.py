"""Lowercasing, normalization and character classes, compiled but exactly Python's.

The kernel knows nothing of Unicode. It looks each character up in a table that Python fills as characters turn
up, and hands back to Python any document with a character whose folding depends on its neighbours.
"""

import re
import threading
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.jit import Array, inlined, kernel, load8, store8, trailing_zeros
from tfidf_spark.kernels.spans import PADDING, Spans, from_strings
from tfidf_spark.text.utf8 import decode

SPACE, WORD, PAIRED, PAIRED_AND_SINGLE = 1, 2, 3, 4
_HAN_OR_HANGUL = re.compile("[\u3005-\u3007\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff]")
# Thai and Lao, Myanmar, Hangul's letters, Khmer, kana, and their extensions.
_OTHER_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u302e\u302f\u3040-\u30ff\u31f0-\u31ff"
    "\ua960-\ua97f\ua9e0-\ua9ff\uaa60-\uaa7f\ud7b0-\ud7ff\U000116d0-\U000116ff\U0001aff0-\U0001b16f]"
)
_MOST_BYTES = 7  # of a folded character in the table; the eighth byte of an entry is its status
_UNKNOWN, _HARD, _LENGTH = 0, 1, 2  # the status of a foldable character is _LENGTH + its folded length
_RANKED = 0x80  # added to the status of a mark that NFKC may move
_DECOMPOSABLE = 0x30000  # no later code point is
_GROWTH = 4  # the shortest character in the table has two bytes
_ONES = np.uint64(0x0101010101010101)
_HIGH_BITS = np.uint64(0x8080808080808080)
_JOINERS = "\u200c\u200d"


class _WithoutMarks(dict[int, str]):
    def __missing__(self, code: int) -> str:
        parts = unicodedata.normalize("NFKD", chr(code))
        self[code] = "".join(part for part in parts if not unicodedata.combining(part))
        return self[code]


_WITHOUT_MARKS = _WithoutMarks()


@dataclass(frozen=True)
class Folding:
    """The definition, in Python, of what happens to text before it is tokenized."""

    lowercase: bool = False
    strip_accents: str | None = None
    nfkc: bool = False
    marks_in_words: bool = False
    pairs: bool = False

    def __call__(self, text: str) -> str:
        if self.nfkc:
            text = unicodedata.normalize("NFKC", text)
            if self.lowercase:
                text = unicodedata.normalize("NFKC", text.casefold())
        elif self.lowercase:
            text = text.lower()
        if self.strip_accents == "ascii":
            return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        return text.translate(_WITHOUT_MARKS) if self.strip_accents else text

    def character_class(self, character: str) -> int:
        is_mark = self.marks_in_words and (unicodedata.category(character)[0] == "M" or character in _JOINERS)
        if not (character.isalnum() or character == "_" or is_mark):
            return SPACE if character.isspace() else 0
        if self.pairs and _HAN_OR_HANGUL.match(character):
            return PAIRED_AND_SINGLE
        return PAIRED if self.pairs and _OTHER_UNSPACED.match(character) else WORD

    def needs_context(self, character: str) -> bool:
        """Apart from the order of marks, which the kernel checks."""
        if not self.nfkc:
            return self.lowercase and character == "Σ"
        first = unicodedata.normalize("NFKD", character)[0]
        return ord(first) in _later_parts() or (first != character and unicodedata.combining(first) > 0)

    def last_rank(self, character: str) -> int:
        """NFKC sorts neighboring marks by rank. This is the rank of the mark, if any, that a character ends in."""
        forms = (_NFKC(character), _NFKC_LOWERCASE(character))
        return max(unicodedata.combining(form[-1]) for form in forms)


_NFKC, _NFKC_LOWERCASE = Folding(nfkc=True), Folding(lowercase=True, nfkc=True)


@cache
def _later_parts() -> frozenset[int]:
    """The code points that may compose with one before them: accents, Hangul's vowels and finals, and a few more."""
    apart = np.zeros((_DECOMPOSABLE, 2), "<u4")
    apart[:, 0] = np.arange(_DECOMPOSABLE)
    text = unicodedata.normalize("NFD", apart.tobytes().decode("utf-32-le", "surrogatepass"))
    parts = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    return frozenset(parts[1:][(parts[:-1] > 0) & (parts[1:] > 0)].tolist())


class Folded(NamedTuple):
    """Folded documents in order, a space after each, and the class of every byte."""

    documents: Spans
    classes: Array


class _Table:
    """For each code point: its folded bytes with their status, and the classes of those bytes with its last rank."""

    def __init__(self, folding: Folding) -> None:
        self.folding = folding
        self.entries = np.zeros((0x110000, 2), np.uint64)
        self._lock = threading.Lock()

    def learn_block(self, code: int) -> None:
        with self._lock:
            for member in range(code & ~63, (code | 63) + 1):
                self._learn(member)

    def _learn(self, code: int) -> None:
        folded = classes = b""
        for character in self.folding(chr(code)):
            encoded = character.encode("utf-8", "surrogatepass")
            folded += encoded
            classes += bytes([self.folding.character_class(character)]) * len(encoded)
        if len(folded) > _MOST_BYTES or self.folding.needs_context(chr(code)):
            self.entries[code, 0] = _HARD << 56
        else:  # classes first: another thread's kernel trusts them once it sees the status
            rank = self.folding.last_rank(chr(code)) if self.folding.nfkc else 0
            status = _LENGTH + len(folded) + _RANKED * bool(rank and unicodedata.combining(chr(code)))
            self.entries[code, 1] = int.from_bytes(classes, "little") | rank << 56
            self.entries[code, 0] = int.from_bytes(folded, "little") | status << 56


_table = cache(_Table)


def fold(documents: Spans, folding: Folding) -> Folded:
    """Fold documents, which must be valid UTF-8."""
    folded, hard = _fold_by_table(documents, folding)
    if not hard.any():
        return folded
    easy = folded.documents
    by_python = from_strings(map(folding, documents.take(hard).to_strings()))
    shift = int(easy.ends[-1])
    easy.starts[hard], easy.ends[hard] = by_python.starts + shift, by_python.ends + shift
    spliced = Spans(np.concatenate([easy.data[:shift], by_python.data]), easy.starts, easy.ends)
    return _fold_by_table(spliced, Folding(marks_in_words=folding.marks_in_words, pairs=folding.pairs))[0]


def _fold_by_table(documents: Spans, folding: Folding) -> tuple[Folded, Array]:
    table, count = _table(folding), documents.size
    capacity = _GROWTH * _total_length(documents.starts, documents.ends) + count + 2 * PADDING
    if capacity >= 2**32:  # positions in folded text have 32 bits
        raise UserError("A text is past the limit of 1 GiB. Split it up.")
    out, classes = np.empty(capacity, np.uint8), np.empty(capacity, np.uint8)
    offsets, hard = np.zeros(count + 1, np.int64), np.zeros(count, np.bool_)
    row = 0
    while True:
        row, unknown = _fold(*documents, row, folding.lowercase, table.entries, out, classes, offsets, hard)
        if row == count:
            break
        # Learning all that the document needs at once keeps a giant one from restarting for every block.
        text = documents.take(slice(row, row + 1)).to_strings()[0]
        for block in {ord(character) & ~63 for character in set(text)} | {unknown & ~63}:
            if not table.entries[block | 63, 0]:
                table.learn_block(block)
    end = int(offsets[-1]) + PADDING
    out[end - PADDING : end] = 0
    _classify_ascii(out[:end], classes[:end])
    return Folded(Spans(out[:end], offsets[:-1], offsets[1:] - 1), classes[:end]), hard


@kernel
def _total_length(starts: Array, ends: Array) -> int:
    total = 0
    for i in range(len(starts)):
        total += ends[i] - starts[i]
    return total


@inlined
def _lower_ascii(word: np.uint64) -> np.uint64:
    """Lower eight bytes at once. Only those before the first non-ASCII byte come out right."""
    capitals = (word + _ONES * np.uint64(0x80 - 65)) & ~(word + _ONES * np.uint64(0x80 - 91)) & _HIGH_BITS
    return word | (capitals >> np.uint64(2))


@inlined
def _is_out_of_order(data: Array, position: int, mark: np.int64, entries: Array) -> bool:
    """Whether the character before this mark ends in one of a higher rank."""
    position -= 1
    while data[position] & 0xC0 == 0x80:
        position -= 1
    before = decode(np.int64(load8(data, position)))[0] if data[position] >= 0x80 else np.int64(0)
    return bool(entries[before, 1] >> np.uint64(56) > entries[mark, 1] >> np.uint64(56))


@kernel
def _fold(
    data: Array, starts: Array, ends: Array, first_row: int, lowercase: bool, entries: Array,
    out: Array, classes: Array, offsets: Array, hard: Array,
) -> tuple[int, int]:  # fmt: skip
    """Fold from `first_row` on. Returns the row reached and, short of the end, the code point to learn first.

    Hard documents are flagged and left unfinished. Classes are written for non-ASCII characters only.
    """
    for row in range(first_row, len(starts)):
        read, end, written = starts[row], ends[row], offsets[row]
        while read < end:
            word = load8(data, read)
            high = word & _HIGH_BITS
            if high == 0:
                store8(out, written, _lower_ascii(word) if lowercase else word)
                read += 8
                written += 8
            elif word & np.uint64(0x80) == 0:
                store8(out, written, _lower_ascii(word) if lowercase else word)
                read += trailing_zeros(high) >> 3
                written += trailing_zeros(high) >> 3
            else:
                code, width = decode(np.int64(word))
                entry = entries[np.uint64(code), 0]
                status = np.int64(entry >> np.uint64(56))
                if np.int8(status) < _LENGTH:  # one branch for all that is unusual
                    if status == _UNKNOWN:
                        return row, int(code)
                    if status == _HARD or (read > starts[row] and _is_out_of_order(data, read, code, entries)):
                        hard[row] = True
                        read = end
                        break
                    status -= _RANKED
                store8(out, written, entry)
                store8(classes, written, entries[np.uint64(code), 1])
                read += width
                written += status - _LENGTH
        written -= read - end  # an ASCII step may have run past the end
        out[written] = 32
        offsets[row + 1] = written + 1
    return len(starts), 0


@inlined
def _within(byte: np.uint8, low: int, high: int) -> np.bool_:
    return np.uint8(byte - low) <= np.uint8(high - low)


@kernel
def _classify_ascii(data: Array, classes: Array) -> None:
    for i in range(len(data)):  # free of branches, so that it vectorizes
        byte = data[i]
        word = _within(byte | 32, 97, 122) | _within(byte, 48, 57) | (byte == 95)
        space = _within(byte, 9, 13) | _within(byte, 28, 32)
        known = classes[i]
        classes[i] = known if byte >= 128 else np.uint8(word * WORD + space * SPACE)
