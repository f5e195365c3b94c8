"""How the three vectorizers turn their parameters into options, and documents into terms."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any

import sklearn
from scipy.sparse import csr_array
from sklearn.base import clone

from tfidf_spark.errors import UserError
from tfidf_spark.kernels.spans import Tokens, tokens_from_lists
from tfidf_spark.languages import STOP_WORD_LANGUAGES
from tfidf_spark.option_types import stop_words_of
from tfidf_spark.scikit_learn.models import options_of, overrides_analysis
from tfidf_spark.settings import OPTIONS, Settings
from tfidf_spark.text.analyzer import Analyzer, TermsOf
from tfidf_spark.text.chunks import chunks_of_strings, is_missing, iterable_of_texts
from tfidf_spark.text.libraries import installed_libraries

if TYPE_CHECKING:
    _Untyped = Any  # as is the class that it is mixed into
else:
    _Untyped = object

_DOCUMENTS_AT_ONCE = 1000  # when Python analyzes them
_OUR_PARAMETERS = ("stemmer", "user_words", "parts_of_speech")


def with_our_constraints(kind: Any, *more: str) -> dict[str, Any]:
    """Our options check their own values."""
    ours = dict.fromkeys([*_OUR_PARAMETERS, *more], "no_validation")
    return {**kind._parameter_constraints, **ours, "tokenizer": [str, callable, None], "stop_words": [str, list, None]}


def in_configured_interface(matrix: Any) -> Any:
    return csr_array(matrix) if sklearn.get_config().get("sparse_interface") == "sparray" else matrix


class Analysis(_Untyped):  # type: ignore[misc]
    """Comes before scikit-learn's class among the bases."""

    stemmer: str | None = None
    user_words: Any = None  # here too, for the pickles of releases without them
    parts_of_speech: Any = None

    def get_stop_words(self) -> Any:
        is_ours = isinstance(self.stop_words, str) and self.stop_words in STOP_WORD_LANGUAGES
        return stop_words_of(self.stop_words) if is_ours else super().get_stop_words()

    def build_analyzer(self) -> Callable[[Any], list[str]]:
        if not (isinstance(self.tokenizer, str) or self.stemmer):
            return super().build_analyzer()  # type: ignore[no-any-return]
        settings = self._settings("analysis")
        terms_of = TermsOf(settings, self._libraries(settings))
        return lambda document: terms_of(self.decode(document))

    def _store(self, parameters: dict[str, Any]) -> None:
        """scikit-learn reads the parameters off the signature, and wants each stored as it was given."""
        for name in (name for name in parameters if name != "self"):
            setattr(self, name, parameters[name])

    def _warn_for_unused_params(self) -> None:
        if not isinstance(self.tokenizer, str):
            super()._warn_for_unused_params()

    def _plain(self, kind: Any) -> Any:
        """An unfitted object of scikit-learn's class that finds the same terms."""
        if overrides_analysis(self):
            raise UserError("This vectorizer overrides a method of the analysis, which a plain one cannot do.")
        parameters = {name: getattr(self, name) for name in kind().get_params()}
        if isinstance(self.stop_words, str) and self.stop_words != "english":
            parameters["stop_words"] = sorted(self.get_stop_words())
        if isinstance(self.tokenizer, str) or self.stemmer:
            if self.input != "content":
                raise UserError("With a named tokenizer or a stemmer, only input='content' can be exported.")
            settings, unused = self._settings("analysis"), ("tokenizer", "stop_words", "ngram_range")
            parameters |= {name: kind().get_params()[name] for name in unused}
            parameters["analyzer"] = TermsOf(settings, self._libraries(settings))
        return clone(kind(**parameters))

    def _libraries(self, settings: Settings) -> Mapping[str, str]:
        """Those that these options use, in the versions of the fit."""
        recorded = self.model_.libraries if "model_" in vars(self) else {}
        return {name: recorded.get(name, version) for name, version in installed_libraries(settings).items()}

    def _settings(self, *groups: str) -> Settings:
        parameters = {name: getattr(self, name) for name in OPTIONS if hasattr(self, name)}
        options = {name: value for name, value in options_of(parameters).items() if OPTIONS[name].group in groups}
        if options.get("vocabulary") is not None:
            options["vocabulary"] = self._vocabulary
        if "user_words" in options and "_words_file" in vars(self) and str(self.user_words) == self._words_file[0]:
            options["user_words"] = self._words_file[1]
        if isinstance(options.get("stop_words"), str):
            options["stop_words"] = self.get_stop_words()
        elif isinstance(options.get("stop_words"), list):
            options["stop_words"] = [word for word in options["stop_words"] if isinstance(word, str)]
        if self._analyzed_by_python():
            if isinstance(self.tokenizer, str) or self.stemmer or self.user_words or self.parts_of_speech:
                raise UserError("A named tokenizer or a stemmer cannot be combined with analysis code of your own.")
            options = {
                name: value
                for name, value in options.items()
                if OPTIONS[name].group != "analysis" or name == "hash_features"
            }
        return Settings().override(options)

    def _analyzed_by_python(self) -> bool:
        functions = (self.analyzer, self.preprocessor, self.tokenizer, self.strip_accents)
        no_pattern = self.analyzer == "word" and self.token_pattern is None and self.tokenizer is None
        return any(map(callable, functions)) or overrides_analysis(self) or no_pattern or self.ngram_range[0] < 1

    def _chunks(
        self, documents: Iterable[Any], settings: Settings
    ) -> tuple[Iterator[Any], Callable[[Analyzer, Any], Tokens]]:
        """Users' own functions run here, in the calling thread and in order."""
        documents = iterable_of_texts(documents)
        if self._analyzed_by_python():
            analyze = self.build_analyzer()
            terms = ([] if is_missing(document) else analyze(document) for document in documents)
            batches = iter(lambda: tokens_from_lists(islice(terms, _DOCUMENTS_AT_ONCE)), None)
            return takewhile(lambda tokens: len(tokens.indptr) > 1, batches), Analyzer.hashed
        if (
            self.stop_words is not None
            and self.stop_words not in [*STOP_WORD_LANGUAGES]
            and not isinstance(self.tokenizer, str)
        ):
            super().build_analyzer()  # warns of stop words that no token can match
        plain = self.input == "content"
        texts = (
            document if (plain and type(document) is str) or is_missing(document) else self.decode(document)
            for document in documents
        )
        return chunks_of_strings(texts, settings.ngram_range), Analyzer.__call__
