"""Where compiled kernels are kept. The names used here are private to Numba: without them, it caches the usual way."""

import contextlib
from collections.abc import Callable
from typing import Any

from numba.core import caching

_FunctionCache: Any = getattr(caching, "FunctionCache", object)
_InTreeLocator: Any = getattr(caching, "InTreeCacheLocator", getattr(caching, "_InTreeCacheLocator", object))
_CacheImpl: Any = getattr(caching, "CompileResultCacheImpl", object)
IS_SUPPORTED = hasattr(_FunctionCache, "_load_overload") and hasattr(_CacheImpl, "_locator_classes")
IS_SUPPORTED &= _InTreeLocator is not object
_NO_FOLDER = (RuntimeError, OSError)


class _BesideTheSource(_InTreeLocator):  # type: ignore[misc]
    def ensure_cache_path(self) -> None:
        """Numba would pass over a folder that it cannot write."""


class _InstalledCache(_FunctionCache):  # type: ignore[misc]
    class _impl_class(_CacheImpl):  # type: ignore[misc]
        _locator_classes = (_BesideTheSource,)


class KernelCache(getattr(caching, "NullCache", object)):  # type: ignore[misc]
    """Unlike Numba's own, it reads the kernels beside the source where it cannot write there, as in an image.

    It also loads without first setting up the compiler, whose runtime library our kernels do not use.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        for kind in (_InstalledCache, _FunctionCache):
            with contextlib.suppress(*_NO_FOLDER):
                if compiled := kind(self._function)._load_overload(signature, context):
                    return compiled
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(*_NO_FOLDER):  # a full disk or a closed home only costs the next process time
            _FunctionCache(self._function).save_overload(signature, compiled)
