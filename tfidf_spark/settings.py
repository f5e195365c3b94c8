"""Every option and its default, declared once. The CLI, TOML files and ml Params derive from `Settings`."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from tfidf_spark.errors import UserError
from tfidf_spark.languages import PARTS_OF_SPEECH, check_tags
from tfidf_spark.option_types import (
    CHARACTER,
    COLUMN,
    COLUMNS,
    COUNT,
    DELIMITER,
    ENCODING,
    FREQUENCY,
    NAME,
    NGRAM_RANGE,
    PATTERN,
    STEMMER,
    STOP_WORDS,
    SWITCH,
    TAGS,
    USER_WORDS,
    VOCABULARY,
    OptionType,
    between,
    choice,
)

DEFAULT_TOKEN_PATTERN = r"(?u)\b\w\w+\b"
FORMATS = ("parquet", "csv", "tsv", "jsonl", "json", "lines", "files", "xlsx", "orc")
MAX_TERMS = 20_000_000
MAX_TERM_BYTES = 2**31
MAX_DOCUMENT_BYTES = 256 * 2**20

# What a change of the option invalidates: input and analysis the segments, pruning and weighting only the model.
Group = Literal["input", "analysis", "pruning", "weighting", "upkeep"]
MODEL_GROUPS: tuple[Group, ...] = ("analysis", "pruning", "weighting")


def _option(default: Any, group: Group, kind: OptionType, description: str) -> Any:
    return field(default=default, metadata={"group": group, "kind": kind, "description": description})


@dataclass(frozen=True, eq=False)
class Settings:
    """A valid combination of options. Make one from users' values with `Settings().override(...)`."""

    format: str | None = _option(None, "input", choice(*FORMATS), "File format. Default: by file extension.")
    text_column: tuple[str, ...] = _option(("text",), "input", COLUMNS, "Text column; several are joined by a space.")
    id_column: str | None = _option(None, "input", COLUMN, "Default: id if there is one, else file:row.")
    keep: tuple[str, ...] = _option((), "input", COLUMNS, "Column to carry to the output; repeatable.")
    encoding: str = _option("utf-8", "input", ENCODING, "Encoding of text files.")
    delimiter: str | None = _option(None, "input", DELIMITER, "Default: the one that the header uses.")
    header: bool = _option(True, "input", SWITCH, "CSV and TSV have a header; without, columns are 1, 2, ...")
    quotes: bool | None = _option(
        None, "input", SWITCH, "Double quotes enclose fields. Default: CSV yes, TSV if they fit."
    )
    escape: str | None = _option(None, "input", CHARACTER, "Stands before a quote inside a CSV field; Spark writes \\.")
    decode_error: str = _option("strict", "input", choice("strict", "replace"), "What to do with broken characters.")
    sheet: str | None = _option(None, "input", NAME, "Of a workbook. Default: the one that has the text column.")
    upsert: bool = _option(False, "input", SWITCH, "Of the rows that share an id, only the last counts.")
    order_column: str | None = _option(
        None, "input", COLUMN, "The row with the greatest value counts. Implies --upsert."
    )
    deleted_column: str | None = _option(None, "input", COLUMN, "True removes the row's id. Implies --upsert.")
    table: str | None = _option(None, "input", NAME, "Read this table of Spark's catalog, not files.")

    analyzer: str = _option("word", "analysis", choice("word", "char", "char_wb"), "What n-grams are made of.")
    ngram_range: tuple[int, int] = _option((1, 1), "analysis", NGRAM_RANGE, "N-gram lengths.")
    token_pattern: str = _option(DEFAULT_TOKEN_PATTERN, "analysis", PATTERN, "What a token is.")
    lowercase: bool = _option(True, "analysis", SWITCH, "Lower the case before tokenizing.")
    strip_accents: str | None = _option(None, "analysis", choice("ascii", "unicode"), "Remove accents.")
    stop_words: tuple[str, ...] | None = _option(None, "analysis", STOP_WORDS, "Words to drop.")
    tokenizer: str | None = _option(
        None, "analysis", choice("unicode", "cjk", "ko", "zh", "ja"), "A language's tokenizer."
    )
    user_words: tuple[str, ...] | None = _option(None, "analysis", USER_WORDS, "Words for ko, zh or ja to keep whole.")
    parts_of_speech: tuple[str, ...] = _option((), "analysis", TAGS, "Keep only words with this tag; repeatable.")
    stemmer: str | None = _option(None, "analysis", STEMMER, "Snowball stemmer.")
    hash_features: int | None = _option(None, "analysis", COUNT, "Hash terms into N columns and store no terms.")

    min_df: int | float = _option(1, "pruning", FREQUENCY, "Drop rarer terms: 1 is a count, 1.0 a share.")
    max_df: int | float = _option(1.0, "pruning", FREQUENCY, "Drop commoner terms: 1 is a count, 1.0 a share.")
    max_features: int | None = _option(None, "pruning", COUNT, "Keep the N most frequent terms.")
    vocabulary: tuple[str, ...] | None = _option(None, "pruning", VOCABULARY, "Use just these terms.")

    binary: bool = _option(False, "weighting", SWITCH, "Count a term once a document.")
    sublinear_tf: bool = _option(False, "weighting", SWITCH, "Use 1 + ln(tf).")
    use_idf: bool = _option(True, "weighting", SWITCH, "Multiply by the IDF.")
    smooth_idf: bool = _option(True, "weighting", SWITCH, "Add one to N and df.")
    norm: str | None = _option("l2", "weighting", choice("l2", "l1", "none"), "Norm of each vector; none for no norm.")
    weighting: str = _option("tfidf", "weighting", choice("tfidf", "bm25"), "bm25 is Lucene's, not normalized.")
    k1: float = _option(1.2, "weighting", between(0, 1000), "BM25's term saturation.")
    b: float = _option(0.75, "weighting", between(0, 1), "BM25's length normalization.")

    freeze: bool = _option(False, "upkeep", SWITCH, "Keep the current vocabulary and IDF until --no-freeze.")
    keep_versions: int = _option(3, "upkeep", COUNT, "Versions to keep for readers and rollback.")

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> "Settings":
        """Settings back from JSON. They were checked before they were stored."""
        if unknown := values.keys() - OPTIONS.keys():
            raise UserError(f"The option {min(unknown)} is from a later tfidf-spark. Upgrade to open this.")
        return cls(**{name: tuple(value) if isinstance(value, list) else value for name, value in values.items()})  # type: ignore[arg-type]

    def override(self, options: Mapping[str, Any]) -> "Settings":
        """These settings with the given options parsed, checked and put in."""
        merged = Settings(**(self.values() | {name: parse_option(name, value) for name, value in options.items()}))
        merged._check_combinations()
        if options.get("upsert") is False and merged.upserts:
            raise UserError(
                "--no-upsert cannot be used with --order-column or --deleted-column. Give them as none too."
            )
        return merged

    @property
    def upserts(self) -> bool:
        return self.upsert or bool(self.order_column or self.deleted_column)

    def values(self, *groups: Group) -> dict[str, Any]:
        return {option.name: getattr(self, option.name) for option in options_in(*groups)}

    def differences(self, other: "Settings", *groups: Group) -> list[str]:
        """The options, of these groups or of all, that `other` has otherwise. A count never equals a share."""
        theirs = other.values(*groups)
        return [
            name
            for name, ours in self.values(*groups).items()
            if ours != theirs[name] or type(ours) is not type(theirs[name])
        ]

    def _check_combinations(self) -> None:
        given = self.differences(Settings())

        def refuse(names: Iterable[str], reason: str) -> None:
            for name in names:
                if name in given:
                    raise UserError(f"{option_label(name)} cannot be used with {reason}. Drop one of the two.")

        if self.analyzer != "word":
            refuse(["token_pattern", "stop_words", "tokenizer", "stemmer"], f"--analyzer {self.analyzer}")
        if self.tokenizer:
            refuse(["token_pattern"], option_label("tokenizer"))
        if self.tokenizer not in PARTS_OF_SPEECH:
            refuse(["user_words", "parts_of_speech"], "any tokenizer but ko, zh and ja")
        else:
            check_tags(self.tokenizer, self.parts_of_speech)
        if self.quotes is False:
            refuse(["escape"], "--no-quotes")
        if self.hash_features:
            refuse(self.values("pruning"), f"{option_label('hash_features')}, which keeps no terms to prune")
        if self.weighting == "bm25":
            refuse(["binary", "sublinear_tf", "use_idf", "smooth_idf"], "--weighting bm25")
            refuse(["norm"] if self.norm else [], "--weighting bm25, which is not normalized")
        if self.table:
            refuse(["format", "encoding", "delimiter", "header", "quotes", "escape", "sheet"], option_label("table"))
        if max(self.hash_features or 0, len(self.vocabulary or ())) > MAX_TERMS:
            name = "hash_features" if self.hash_features else "vocabulary"
            raise UserError(f"{option_label(name)} is past the limit of {MAX_TERMS:,} columns.")
        if type(self.min_df) is type(self.max_df) and self.min_df > self.max_df and not self.vocabulary:
            raise UserError(f"{option_label('min_df')} is above {option_label('max_df')}, so no term could remain.")
        if not self.text_column:
            raise UserError(f"{option_label('text_column')} names no column.")
        names = ["id", "features", *map(str.lower, self.keep)]  # Spark ignores case
        if clashes := [name for name in self.keep if names.count(name.lower()) > 1]:
            raise UserError(f"{option_label('keep')}: the output already has a column named {clashes[0]!r}.")


@dataclass(frozen=True)
class Option:
    name: str
    default: Any
    group: Group
    kind: OptionType
    description: str


OPTIONS = {each.name: Option(each.name, each.default, **each.metadata) for each in fields(Settings)}


def options_in(*groups: Group) -> list[Option]:
    return [option for option in OPTIONS.values() if not groups or option.group in groups]


def option_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def option_label(name: str) -> str:
    """The option under both of its spellings, as a message cannot know which one the user typed."""
    return f"{name} ({option_flag(f'no_{name}' if OPTIONS[name].default is True else name)})"


def notes_on_options(before: Mapping[str, Any], now: Mapping[str, Any], names: Iterable[str]) -> list[str]:
    """A list of words is shown by its length, which may not have changed."""
    shown = {name: (repr(before[name]), repr(now[name])) for name in names}
    return [f"Option {name} changed{f' from {old} to {new}' * (old != new)}." for name, (old, new) in shown.items()]


def parse_option(name: str, value: Any) -> Any:
    if name not in OPTIONS:
        hint = "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name, OPTIONS, n=1))
        raise UserError(f"Unknown option {name!r}.{hint}")
    if value is None or (isinstance(value, str) and value == "none"):
        return None if name == "norm" else OPTIONS[name].default
    try:
        return OPTIONS[name].kind.parse(value)
    except (TypeError, ValueError) as error:
        expected = error if isinstance(error, ValueError) else OPTIONS[name].kind.metavar
        raise UserError(f"{option_label(name)} must be {expected}; got {value!r:.80}.") from None
