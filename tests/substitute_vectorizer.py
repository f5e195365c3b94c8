"""A pytest plugin that puts our class in the place of scikit-learn's, for running scikit-learn's tests."""

from sklearn.feature_extraction import text

from tfidf_spark import TfidfVectorizer

text.TfidfVectorizer = TfidfVectorizer


def pytest_report_collectionfinish(items):
    return f"substituted: {items[0].module.TfidfVectorizer.__module__}"
