"""Sets of cards as 64-bit integers. Bit `4 * rank + suit` is a card, so bit order is hand order."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic

from war_env.engine.compiled import inline


def _count(_: Any, cards: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


def _lowest(_: Any, cards: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), generate


count: Callable[[int], int] = intrinsic(_count)
lowest: Callable[[int], int] = intrinsic(_lowest)  # 64 for the empty set


@inline
def nth(cards: int, index: int) -> int:
    """The card that has `index` cards below it."""
    for _ in range(index):
        cards &= cards - 1
    return lowest(cards)


@inline
def nth_of_few(cards: int, index: int, largest_index: int) -> int:
    """`nth` in a fixed number of steps, since a branch on a player's choice is unpredictable."""
    for step in range(largest_index):
        cards &= cards - int(step < index)
    return lowest(cards)


@inline
def rank_sum(cards: int) -> int:
    """The sum of the ranks, from 0 for a two: one count for each binary digit of the rank."""
    return (
        count(cards & 0x0F0F0F0F0F0F0)
        + 2 * count(cards & 0x0FF00FF00FF00)
        + 4 * count(cards & 0xF0000FFFF0000)
        + 8 * count(cards & 0xFFFFF00000000)
    )
