"""A pytest plugin that puts our classes in the place of scikit-learn's, for running scikit-learn's tests."""

import sys
import types

import pytest

import tfidf_spark

NAMES = ("TfidfVectorizer", "CountVectorizer", "HashingVectorizer", "TfidfTransformer")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Only the tests see them: scikit-learn's classes, from which ours derive, stay as they are."""
    from sklearn.feature_extraction import text

    ours = types.ModuleType(text.__name__)
    vars(ours).update(vars(text), **{name: getattr(tfidf_spark, name) for name in NAMES})
    sys.modules[text.__name__] = ours
    try:
        return (yield)
    finally:
        sys.modules[text.__name__] = text


def pytest_report_collectionfinish(items):
    return f"substituted: {' '.join(getattr(items[0].module, name).__module__ for name in NAMES)}"
