"""Finding where A beats B beats C beats A, which no rating can show."""

from collections import deque
from collections.abc import Mapping, Sequence


def find_cycles(beats: Mapping[str, Sequence[str]]) -> tuple[tuple[str, ...], ...]:
    """The shortest cycle through each win that lies on one, short cycles first.

    Listing every cycle would take exponential space. Each starts at its earliest key in `beats`.
    """
    order = list(beats)
    cycles = set()
    for winner, losers in beats.items():
        for loser in losers:
            if path := _shortest_path(beats, loser, winner):
                places = [order.index(name) for name in path]
                start = places.index(min(places))
                cycles.add((*places[start:], *places[:start]))
    ranked = sorted(cycles, key=lambda cycle: (len(cycle), cycle))
    return tuple(tuple(order[place] for place in cycle) for cycle in ranked)


def _shortest_path(beats: Mapping[str, Sequence[str]], start: str, goal: str) -> list[str] | None:
    paths = {start: [start]}
    waiting = deque([start])
    while waiting and goal not in paths:
        name = waiting.popleft()
        for beaten in beats[name]:
            if beaten not in paths:
                paths[beaten] = [*paths[name], beaten]
                waiting.append(beaten)
    return paths.get(goal)
