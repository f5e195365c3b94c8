"""A dict that notes when it is edited. Comparing a large vocabulary with a copy would slow every transform."""

from collections.abc import Callable
from typing import Any


class WatchedDict(dict[Any, int]):
    edited = False

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _watched(method: Callable[..., Any]) -> Callable[..., Any]:
    def edit(self: WatchedDict, *arguments: Any, **keywords: Any) -> Any:
        self.edited = True
        return method(self, *arguments, **keywords)

    return edit


for _name in ("__setitem__", "__delitem__", "__ior__", "clear", "pop", "popitem", "setdefault", "update"):
    setattr(WatchedDict, _name, _watched(getattr(dict, _name)))
