"""Bring equal keys together, with a number of shuffle blocks that grows in step with the data.

In one round, every task would send to every shard. Here keys travel in rounds, as in a butterfly network. Each round
settles one more digit of a key's shard, so a task sends to few others and hears from few, whose values it merges.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic

from tfidf_spark.executors.interface import Executor, Gather, Item, Items, Result, Value


@dataclass(frozen=True)
class Rounds:
    fan_out: int
    count: int = 1

    @classmethod
    def reaching(cls, shards: int, most_fan_out: int) -> "Rounds":
        """The fewest that reach at least so many shards."""
        count = 1
        while most_fan_out**count < shards:
            count += 1
        root = math.floor(shards ** (1 / count))
        return cls(root if root**count >= shards else root + 1, count)

    @property
    def shards(self) -> int:
        return int(self.fan_out**self.count)


@dataclass(frozen=True)
class Exchange(Generic[Value]):
    rounds: Rounds
    # `split(value, groups, own)` shares a value out by `shard_of(hash, groups)`. Only the groups `own` can occur.
    split: Callable[[Value, int, range], Iterable[tuple[int, Value]]]
    merge: Callable[[Iterable[Value]], Iterable[Value]]

    def run(
        self,
        executor: Executor,
        read: Callable[[Item], Iterable[Value]],
        items: Items[Item],
        gather: Gather[Value, Result],
    ) -> list[Result]:
        shards = self.rounds.shards
        if self.rounds.count == 1:
            return executor.shuffle(lambda item: self._send(1, 0, read(item)), items, gather, shards)
        assert isinstance(items, Sequence), "the first round needs the number of each task"
        placed = [(number * shards // len(items), item) for number, item in enumerate(items)]
        relays = [partial(self._relay, round) for round in range(2, self.rounds.count + 1)]
        return executor.shuffle(lambda each: self._send(1, each[0], read(each[1])), placed, gather, shards, relays)

    def _relay(self, round: int, partition: int, values: Iterable[Value]) -> Iterator[tuple[int, Value]]:
        return self._send(round, partition, self.merge(values))

    def _send(self, round: int, sender: int, values: Iterable[Value]) -> Iterator[tuple[int, Value]]:
        """After a round, partition `group * lanes + lane` has the keys of one group from the senders of one lane."""
        fan_out = self.rounds.fan_out
        groups, lanes = fan_out**round, fan_out ** (self.rounds.count - round)
        group, lane = divmod(sender, lanes * fan_out)
        for value in values:
            for finer, piece in self.split(value, groups, range(group * fan_out, (group + 1) * fan_out)):
                yield finer * lanes + lane // fan_out, piece
