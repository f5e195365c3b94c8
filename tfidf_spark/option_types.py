"""The kinds of value that options take, each parsed from a Python value or a flag's text."""

import codecs
import math
import os
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from tfidf_spark.languages import STOP_WORD_LANGUAGES


@dataclass(frozen=True)
class OptionType:
    """A type of option. `parse` takes a Python value or a flag's text, and raises ValueError with what it expects."""

    parse: Callable[[Any], Any]
    metavar: str = ""
    values: int = 1  # on the command line: 0 for a switch
    repeatable: bool = False


def _switch(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("true or false")
    return bool(value)


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("some text")
    return value


def _number(value: Any) -> int | float:
    """Keeps 1 and 1.0 apart."""
    if isinstance(value, str):
        for convert in (int, float):
            try:
                return _number(convert(value))
            except ValueError:
                continue
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError("a number")
    return int(value) if isinstance(value, Integral) else float(value)


def _count(value: Any) -> int:
    number = _number(value)
    if not isinstance(number, int) or number < 1:
        raise ValueError("a whole number of 1 or more")
    return number


def _frequency(value: Any) -> int | float:
    number = _number(value)
    if not (number >= 1 if isinstance(number, int) else 0 <= number <= 1):
        raise ValueError("a count of documents (1, 2, ...) or a share of them (0.0 to 1.0)")
    return number


def between(low: float, high: float) -> OptionType:
    def parse(value: Any) -> float:
        if not low <= (number := _number(value)) <= high:
            raise ValueError(f"a number from {low:g} to {high:g}")
        return float(number)

    return OptionType(parse, "X")


def choice(*choices: str) -> OptionType:
    def parse(value: Any) -> str:
        if callable(value):
            raise ValueError("a name: a function cannot be stored, so only TfidfVectorizer takes one")
        if value not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return str(value)

    return OptionType(parse, "|".join(choices))


def _columns(value: Any) -> tuple[str, ...]:
    names = [value] if isinstance(value, str | int) else value
    return tuple(str(name) for name in names if name != "")


def _ngram_range(value: Any) -> tuple[int, int]:
    bounds = [_count(bound) for bound in value]
    if len(bounds) != 2 or bounds[0] > bounds[1]:
        raise ValueError("two lengths, the smaller first")
    return bounds[0], bounds[1]


def _pattern(value: Any) -> str:
    try:
        groups = re.compile(_text(value)).groups
    except re.error as error:
        raise ValueError(f"a regular expression ({error})") from None
    if groups > 1:
        raise ValueError("a pattern with one group or none. More than 1 capturing group in token pattern is ambiguous")
    return str(value)


def _encoding(value: Any) -> str:
    try:
        "".encode(_text(value))
    except LookupError:
        raise ValueError("a text encoding such as utf-8, cp949, cp1252 or utf-16") from None
    return codecs.lookup(value).name


def _delimiter(value: Any) -> str:
    delimiter = {"\\t": "\t", "tab": "\t"}.get(value, value)
    if len(_text(delimiter)) != 1 or delimiter in '"\r\n':
        raise ValueError("one character, or 'tab'")
    return str(delimiter)


def _terms(value: Any) -> list[str]:
    """A list of terms, or the path of a file with one on each line."""
    if isinstance(value, str | os.PathLike):
        try:
            return [line for line in Path(value).read_text("utf-8-sig").split("\n") if line]
        except (OSError, UnicodeError) as error:
            raise ValueError(f"a UTF-8 file with one term a line ({error})") from None
    terms = list(value)
    if not all(isinstance(term, str) for term in terms):
        raise ValueError("a list of strings")
    return [str(term) for term in terms]


def _stop_words(value: Any) -> tuple[str, ...]:
    # The list is stored, not its name, so that a later scikit-learn cannot change what an index means.
    if isinstance(value, str) and (value in ("english", "porter") or not os.path.exists(value)):
        value = stop_words_of(value)
    from_file = isinstance(value, str | os.PathLike)
    return tuple(sorted({word.strip() if from_file else word for word in _terms(value)}))


def stop_words_of(language: str) -> frozenset[str]:
    if language in ("english", "porter", "earlymodernenglish"):
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        return frozenset(ENGLISH_STOP_WORDS)
    if language not in STOP_WORD_LANGUAGES:
        raise ValueError(f"a UTF-8 file with one word a line, or one of english, {', '.join(STOP_WORD_LANGUAGES)}")
    import stopwordsiso

    return frozenset(word for word in stopwordsiso.stopwords(STOP_WORD_LANGUAGES[language]) if " " not in word)


def _user_words(value: Any) -> tuple[str, ...] | None:
    words = {unicodedata.normalize("NFC", word.strip()) for word in _terms(value)} - {""}
    if odd := next((word for word in sorted(words) if " " in word or not word.isprintable()), None):
        raise ValueError(f"single words, without spaces, tabs or tags (one is {odd!r})")
    return tuple(sorted(words)) or None


def _tags(value: Any) -> tuple[str, ...]:
    return tuple(sorted(set(map(_text, [value] if isinstance(value, str) else value))))


def _character(value: Any) -> str:
    if len(_text(value)) != 1 or value in "\r\n":
        raise ValueError("one character")
    return str(value)


def _vocabulary(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        if sorted(value.values()) != list(range(len(value))):
            raise ValueError("a mapping to the columns 0, 1, 2, ... without gaps or repeats")
        value = sorted(value, key=value.__getitem__)
    terms = _terms(sorted(value) if isinstance(value, set | frozenset) else value)
    seen: set[str] = set()
    for term in terms:
        if term in seen:
            raise ValueError(f"distinct terms ({term!r} is repeated)")
        seen.add(term)
    if not terms:
        raise ValueError("at least one term")
    return tuple(terms)


def _stemmer(value: Any) -> str:
    import Stemmer

    return str(choice(*Stemmer.algorithms()).parse(value))


SWITCH = OptionType(_switch, values=0)
COUNT = OptionType(_count, "N")
COLUMNS = OptionType(_columns, "COLUMN", repeatable=True)
COLUMN = OptionType(_text, "COLUMN")
NAME = OptionType(_text, "NAME")
ENCODING = OptionType(_encoding, "NAME")
DELIMITER = OptionType(_delimiter, "CHAR")
NGRAM_RANGE = OptionType(_ngram_range, "MIN MAX", 2)
PATTERN = OptionType(_pattern, "REGEX")
STOP_WORDS = OptionType(_stop_words, "LANGUAGE|FILE")
USER_WORDS = OptionType(_user_words, "FILE")
TAGS = OptionType(_tags, "TAG", repeatable=True)
CHARACTER = OptionType(_character, "CHAR")
STEMMER = OptionType(_stemmer, "LANGUAGE")
VOCABULARY = OptionType(_vocabulary, "FILE")
FREQUENCY = OptionType(_frequency, "N|SHARE")
