"""Seeded corpora of made-up words, with the Zipf frequencies of real text.

python -m benchmarks.corpus SHAPE MEGABYTES FOLDER
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

LATIN = "eeeettaaooiinnsshhrdlcumwfgypbvk"
HANGUL = "".join(map(chr, range(0xAC00, 0xD7A4, 19)))
OTHERS = [
    "абвгдежзиклмнопрстуяАП",
    "αβγδεηικλμνοπρσςτάΑ",
    "éèàçôüñßÉ" + LATIN,
    "कखगजतदनमरसािीे",
    "的一是不了人我在有他这中",
]
FILE_BYTES = 64_000_000


@dataclass(frozen=True)
class Shape:
    alphabets: list[str]
    word_length: int
    words_per_document: int
    unique_share: float = 0.0  # of tokens that occur once, like request ids


SHAPES = {
    "english": Shape([LATIN], 7, 60),
    "korean": Shape([HANGUL], 3, 10),
    "mixed": Shape([LATIN, HANGUL, *OTHERS], 5, 40),
    "titles": Shape([LATIN], 7, 5),
    "books": Shape([LATIN], 7, 100_000),
    "logs": Shape([LATIN], 7, 15, 0.15),
    "unique": Shape([LATIN], 7, 15, 0.8),
}


def batches(shape: Shape, seed: int) -> Iterator[pa.Array]:
    random = np.random.default_rng(seed)
    words = _words(shape, 500_000, random)
    while True:
        lengths = random.poisson(shape.words_per_document, max(1, 1_000_000 // shape.words_per_document))
        tokens = words.take((np.exp(random.random(lengths.sum()) ** 1.3 * np.log(len(words))) - 1).astype(np.int64))
        if shape.unique_share:
            unique = pa.array(random.integers(10**13, 10**14, len(tokens))).cast(pa.string())
            tokens = pc.if_else(random.random(len(tokens)) < shape.unique_share, unique, tokens)
        yield pc.binary_join(pa.ListArray.from_arrays(np.append(0, lengths.cumsum()).astype(np.int32), tokens), " ")


def generate(shape: str, megabytes: float, folder: Path, seed: int = 0) -> Path:
    folder.mkdir(parents=True)
    source, left, documents = batches(SHAPES[shape], seed), int(megabytes * 1e6), 0
    while left > 0:
        parts, room = [], min(left, FILE_BYTES)
        while room > 0:
            ends = pc.binary_length(texts := next(source)).to_numpy().cumsum()
            rows = min(int(np.searchsorted(ends, room)) + 1, len(texts))
            parts.append(texts[:rows])
            room, left = room - ends[rows - 1], left - ends[rows - 1]
        column = pa.chunked_array(parts)
        table = pa.table({"id": np.arange(documents, documents + len(column)), "text": column})
        pq.write_table(table, folder / f"part-{documents:012d}.parquet", row_group_size=max(1, len(table) // 8))
        documents += len(table)
    return folder


def _words(shape: Shape, count: int, random: np.random.Generator) -> pa.Array:
    """Common words are shorter."""
    typical = shape.word_length * np.log(np.arange(count) + 8) / np.log(count)
    lengths = 1 + random.poisson(typical)
    alphabets = random.integers(len(shape.alphabets), size=count)
    letters = iter(random.integers(2**30, size=lengths.sum()).tolist())
    chosen = (shape.alphabets[number] for number in alphabets)
    spelled = (
        "".join(alphabet[next(letters) % len(alphabet)] for _ in range(length))
        for alphabet, length in zip(chosen, lengths, strict=True)
    )
    return pa.array([word.title() + "," if number % 9 == 4 else word for number, word in enumerate(spelled)])


if __name__ == "__main__":
    generate(sys.argv[1], float(sys.argv[2]), Path(sys.argv[3]))
