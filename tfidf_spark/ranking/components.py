"""Connected components, by union-find. A component's root is its lowest node."""

import numpy as np

from tfidf_spark.kernels.jit import Array, inlined, kernel


def roots_of(parents: Array) -> Array:
    """The root of every node. It works in place."""
    _flatten(parents)
    return parents


def unite_all(parents: Array, edges: Array) -> None:
    _unite_all(parents, *np.require(edges, None, ("C", "W")))


@inlined
def find_root(parents: Array, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inlined
def unite(parents: Array, one: int, other: int) -> None:
    one, other = find_root(parents, one), find_root(parents, other)
    parents[max(one, other)] = min(one, other)


@kernel
def _unite_all(parents: Array, ones: Array, others: Array) -> None:
    for i in range(len(ones)):
        unite(parents, ones[i], others[i])


@kernel
def _flatten(parents: Array) -> None:
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]  # a parent comes before its child
