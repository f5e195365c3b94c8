"""scikit-learn's TfidfTransformer, on our kernels."""

import copy as copying
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn.feature_extraction import text
from sklearn.utils.validation import check_is_fitted

from tfidf_spark.core.weighting import formula_of, weigh_in_order
from tfidf_spark.drop_ins.analysis import in_configured_interface
from tfidf_spark.kernels.arrays import cut_rows
from tfidf_spark.kernels.threads import on_threads
from tfidf_spark.settings import Settings

_ENTRIES_AT_ONCE = 2**19


class TfidfTransformer(text.TfidfTransformer, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """A drop-in for scikit-learn's class. Counts as a vectorizer gives them are weighed in one pass, on threads."""

    def transform(self, X: Any, copy: bool = True) -> Any:
        check_is_fitted(self)
        idf = np.require(getattr(self, "idf_", np.ones(getattr(self, "n_features_in_", 0))), np.float64, ("C", "W"))
        if not (copy and _are_counts(X, len(idf)) and self.norm in ("l1", "l2", None)):
            return super().transform(X, copy)
        formula, weights = formula_of(Settings(norm=self.norm, sublinear_tf=self.sublinear_tf), 1), np.empty(X.nnz)

        def weigh(rows: tuple[int, int]) -> bool:
            return weigh_in_order(X.indptr[rows[0] : rows[1] + 1], X.indices, X.data, idf, *formula, weights)

        if not all(on_threads(weigh, cut_rows(X.indptr, _ENTRIES_AT_ONCE))):
            return super().transform(X, copy)
        return in_configured_interface(csr_matrix((weights, X.indices.copy(), X.indptr.copy()), X.shape))

    def to_sklearn(self) -> Any:
        """scikit-learn's own class, fitted if this is."""
        plain = text.TfidfTransformer()
        vars(plain).update(copying.deepcopy(vars(self)))
        return plain


def _are_counts(matrix: Any, columns: int) -> bool:
    is_csr = issparse(matrix) and matrix.format == "csr" and matrix.dtype in (np.int64, np.float64)
    return bool(is_csr and matrix.shape[1:] == (columns,) and matrix.nnz and matrix.has_canonical_format)
