import itertools
import sys

import pytest

from tests.support import EXAMPLE, ROOT, assert_same_matrix
from tfidf_spark.pipeline import in_memory
from tfidf_spark.settings import Settings
from tfidf_spark.text.analyzer import Analyzer
from tfidf_spark.text.chunks import chunks_of_strings


def finishes(function, lines):
    """Calls it, with a Ctrl-C after so many lines of the package."""
    counter = itertools.count()

    def trace(frame, event, _):
        if event == "line" and next(counter) == lines:
            raise KeyboardInterrupt
        return trace if frame.f_code.co_filename.startswith(str(ROOT / "tfidf_spark")) else None

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        function()
    except KeyboardInterrupt:
        return False
    finally:
        sys.settrace(earlier)
    return True


@pytest.mark.parametrize("options", [{}, {"stemmer": "english", "token_pattern": r"\w+(?:-\w+)*"}])
def test_a_transform_is_right_after_one_that_was_interrupted_anywhere(options):
    fitted, _ = in_memory.fit(chunks_of_strings(EXAMPLE), Analyzer.__call__, Settings().override(options))
    expected = fitted.transform(EXAMPLE[::-1]).to_scipy(fitted.size)
    for lines in itertools.count():
        model = fitted.with_weighting()
        finished = finishes(lambda model=model: model.transform(EXAMPLE), lines)
        assert_same_matrix(model.transform(EXAMPLE[::-1]).to_scipy(model.size), expected)
        if finished:
            break
    assert lines > 100
