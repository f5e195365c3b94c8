import random

import numpy as np
import pytest
from sklearn.utils import murmurhash3_32

from tfidf_spark.kernels.hashing import digests, hashed_columns
from tfidf_spark.kernels.sorting import sort_order
from tfidf_spark.kernels.spans import from_strings
from tfidf_spark.kernels.term_table import TermTable


def awkward_terms(count):
    rng = random.Random(0)
    return [
        "a" * rng.choice([0, 5, 13, 70, 990]) + "".join(rng.choices("\0ab\uffff𝒳", k=rng.randint(0, 7)))
        for _ in range(count)
    ]


def test_terms_are_numbered_by_first_appearance_while_the_table_grows():
    terms, expected, table = awkward_terms(60_000), {}, TermTable()
    numbers = np.concatenate(
        [table.add(from_strings(terms[start : start + 7000])) for start in range(0, len(terms), 7000)]
    )
    assert numbers.tolist() == [expected.setdefault(term, len(expected)) for term in terms]
    assert table.terms.to_strings() == list(expected)
    assert table.find(from_strings([terms[5], "absent", "a" * 2000])).tolist() == [expected[terms[5]], -1, -1]


def test_sorting_is_by_code_point():
    terms = awkward_terms(40_000)
    assert [terms[position] for position in sort_order(from_strings(terms))] == sorted(terms)


@pytest.mark.parametrize("runs", [1, 2, 7, 60])
def test_sorted_runs_are_merged(runs):
    every = awkward_terms(40_000)
    terms = [term for run in range(runs) for term in sorted(every[run::runs])]
    assert [terms[position] for position in sort_order(from_strings(terms))] == sorted(terms)


def test_a_table_over_distinct_terms_finds_just_those():
    terms = awkward_terms(20_000)
    known = {term: number for number, term in enumerate(dict.fromkeys(terms[:10_000]))}
    found = TermTable.over(from_strings(known).to_arrow()).find(from_strings(terms))
    assert found.tolist() == [known.get(term, -1) for term in terms]
    assert TermTable().find(from_strings([""])).tolist() == [-1]


def test_hashed_columns_are_murmur_hashes():
    terms = awkward_terms(500)
    assert hashed_columns(from_strings(terms), 1000).tolist() == [
        abs(murmurhash3_32(term.encode())) % 1000 for term in terms
    ]


def test_digests_depend_on_the_span_alone():
    terms = awkward_terms(5000)
    assert len(set(zip(terms, digests(from_strings(terms)).tolist(), strict=True))) == len(set(terms))
    assert len(set(digests(from_strings(terms)).tolist())) == len(set(terms))


def test_digests_are_those_that_indexes_have_stored():
    texts = ["", "a", "eight by", "a text of more than sixteen bytes", "한국어 " * 9]
    assert digests(from_strings(texts)).tolist() == [
        0,
        7833220237872464319,
        16135046175121309598,
        7474937838221550704,
        15155887022337211624,
    ]
