"""Finding where A beats B beats C beats A, which no rating can show."""

from collections.abc import Mapping, Sequence


def find_cycles(beats: Mapping[str, Sequence[str]]) -> tuple[tuple[str, ...], ...]:
    """The shortest cycle through each win that lies on one, short cycles first.

    Listing every cycle would take exponential space. Each starts at its earliest key in `beats`.
    """
    order = list(beats)
    cycles = set()
    for loser in beats:
        for winner, path in _shortest_paths(beats, loser).items():
            if loser in beats[winner]:
                places = [order.index(name) for name in path]
                start = places.index(min(places))
                cycles.add((*places[start:], *places[:start]))
    ranked = sorted(cycles, key=lambda cycle: (len(cycle), cycle))
    return tuple(tuple(order[place] for place in cycle) for cycle in ranked)


def _shortest_paths(beats: Mapping[str, Sequence[str]], start: str) -> dict[str, list[str]]:
    paths, reached = {start: [start]}, [start]
    for name in reached:  # it grows, so the search is breadth first
        for beaten in beats[name]:
            if beaten not in paths:
                paths[beaten] = [*paths[name], beaten]
                reached.append(beaten)
    return paths
