"""The walk over every history of a game, depth first, through `play_turn`."""

import functools
from collections.abc import Callable

import numpy as np

from war_env.agents.history_keys import Detail, Histories, sight_of, without_suits
from war_env.engine.deal import deal_in_order
from war_env.engine.rules import MAX_HAND, Rules
from war_env.engine.state import GAME, PLACES, PLAYING, Array, Record, new_games
from war_env.engine.turn import play_turn
from war_env.exact.branches import all_deals, find_actions, first_outcome, next_order
from war_env.exact.size import MAX_HISTORIES, MAX_TURNS, check_size, too_large
from war_env.exact.tree import ENDING, ROOTS, SET, Tree, history_keys
from war_env.jit.compiled import inline, kernel

Progress = Callable[[int, int], None]  # told the histories walked so far, and about how many in all
Visitor = Callable[[Array, Array, Histories], None]  # given each new information set: game, seat

_STEPS_PER_CALL = 2**19  # a kernel cannot be interrupted, so each call is kept short
_SETS_PER_CALL = 4096

_FRAME = np.dtype(
    [
        ("game", GAME),
        ("ending", ENDING),
        ("move", "i8"),  # the pair of slots being tried, numbered as the bits of an ending are
        ("outcomes", "f8"),  # of that move's shuffle; 0 if it ended the game
        ("taken", "i1", 2),
        ("outcome", "i1", (2, PLACES)),
    ],
    align=True,
)
_CURSOR = np.dtype([(name, "i8") for name in ("deal", "depth", "sets", "endings", "histories")])


def walk(
    rules: Rules, detail: Detail, visit: Visitor | None = None, progress: Progress | None = None
) -> Tree:
    """The whole tree. `visit` meets the information sets in order, apart from the roots."""
    estimate = round(check_size(rules, detail.suits))
    deals = all_deals(rules, detail)
    stack = np.zeros(MAX_TURNS + 2, _FRAME)
    stack["game"] = new_games(1, rules, remember=detail.suits or rules.suits == 1)
    cursors = np.array([(0, -1, ROOTS, 0, 0)], _CURSOR)
    cursor = cursors[0]
    sets, endings = np.zeros(2 * _SETS_PER_CALL, SET), []
    found, met = np.zeros(_STEPS_PER_CALL, ENDING), np.zeros(_SETS_PER_CALL, GAME)
    while cursor["depth"] >= 0 or cursor["deal"] < len(deals[0]):
        known = int(cursor["sets"])
        if known + _SETS_PER_CALL > len(sets):
            sets = np.concatenate([sets, np.zeros(len(sets) // 2, SET)])
        _walk_on(cursors, stack, *deals, rules.action_count, detail, sets, found, met)
        histories = int(cursor["histories"])
        # The estimate can miss a rare line of play that is very long or very wide.
        if cursor["depth"] >= MAX_TURNS:
            raise too_large(f"games of more than {MAX_TURNS} turns", detail.suits)
        if histories > 2 * MAX_HISTORIES:
            raise too_large(f"more than {histories:,} histories", detail.suits)
        endings.append(found[: cursor["endings"]].copy())
        if visit and (new := cursor["sets"] - known):
            rows = np.arange(known, known + new)
            visit(met[:new], sets["seat"][rows], functools.partial(history_keys, sets, rows))
        if progress:
            progress(histories, max(histories, estimate))
    return Tree(rules, detail, sets[: cursor["sets"]], endings, histories)


@kernel
def _walk_on(
    cursors: Array,
    stack: Array,
    deals: Array,
    probs: Array,
    stands_for: Array,
    slots: int,
    detail: Detail,
    sets: Array,
    endings: Array,
    met: Array,
) -> None:
    """Walk on from the cursor until `endings` or `met` is full."""
    cursor = cursors[0]
    known, cursor.endings = cursor.sets, 0
    for _ in range(len(endings)):
        if cursor.sets + 2 > known + len(met) or cursor.depth >= MAX_TURNS:
            return
        frame, child = stack[max(cursor.depth, 0)], stack[cursor.depth + 1]
        if cursor.depth < 0:
            if cursor.deal == len(deals):
                return
            deal_in_order(child.game, deals[cursor.deal], deals.shape[1] // 2, 0)
            child.ending.prob = probs[cursor.deal]
            cursor.deal += 1
            parents, actions = (0, 1 if detail.seats else 0), (0, 0)
        elif _next_child(frame, child.game, sets, slots, detail.suits):
            child.ending.prob = frame.ending.prob / frame.outcomes
            parents = frame.ending.sets[0], frame.ending.sets[1]
            actions = divmod(frame.move, MAX_HAND)
        else:
            if frame.ending.wins or frame.ending.losses:
                endings[cursor.endings] = frame.ending
                cursor.endings += 1
            cursor.depth -= 1
            continue
        for seat in range(2):
            new = cursor.sets
            found = _set_of(child.game, seat, parents[seat], actions[seat], detail.suits, sets, new)
            child.ending.sets[seat] = found
            if found == new:
                met[new - known] = child.game
                cursor.sets += 1
        child.move = -1
        child.outcomes = child.ending.wins = child.ending.losses = 0
        cursor.depth += 1
        cursor.histories += stands_for[cursor.deal - 1]


@inline
def _next_child(frame: Record, game: Record, sets: Array, slots: int, suits: bool) -> bool:
    """Make `game` the next history after the frame's, noting the moves that end the game."""
    if frame.outcomes <= 1 or not _next_outcome(frame, suits):
        if not _next_move(frame, game, sets, slots):
            return False
        frame.outcomes = first_outcome(game, suits, frame.outcome)
        frame.taken[0], frame.taken[1] = game.table.taken[0], game.table.taken[1]
    if frame.outcomes > 1:
        _copy(frame.game, game)
        play_turn(game, frame.move // MAX_HAND, frame.move % MAX_HAND, frame.outcome)
    return True


@inline
def _next_outcome(frame: Record, suits: bool) -> bool:
    first, second = frame.outcome[0, : frame.taken[0]], frame.outcome[1, : frame.taken[1]]
    return next_order(first, suits) or next_order(second, suits)


@inline
def _next_move(frame: Record, game: Record, sets: Array, slots: int) -> bool:
    """No shuffle decides whether the game ends, so any outcome will do here."""
    ending = frame.ending
    actions_0, actions_1 = sets[ending.sets[0]].actions, sets[ending.sets[1]].actions
    for move in range(frame.move + 1, slots * MAX_HAND):
        slot_0, slot_1 = divmod(move, MAX_HAND)
        if actions_0[slot_0] == slot_0 and actions_1[slot_1] == slot_1:
            _copy(frame.game, game)
            play_turn(game, slot_0, slot_1)
            if game.table.ending == PLAYING:
                frame.move = move
                return True
            ending.wins |= (game.table.winner == 0) << move
            ending.losses |= (game.table.winner == 1) << move
    return False


@inline
def _copy(source: Record, target: Record) -> None:
    target.table, target.hidden = source.table, source.hidden
    for seat in range(2):
        target.seats[seat].hand = source.seats[seat].hand


@inline
def _set_of(
    game: Record, seat: int, parent: int, action: int, suits: bool, sets: Array, new: int
) -> int:
    """A seat's information set among those that follow an action. If none fits, it adds `new`."""
    hand, last = game.seats[seat].hand, game.table.last
    sight = sight_of(hand, np.int64(last[seat]), np.int64(last[1 - seat]))
    sight = sight if suits else without_suits(sight)
    index: int = sets[parent].first_child[action]
    while index:
        if sets[index].sight == sight:
            return index
        index = sets[index].sibling
    added = sets[new]
    added.sight, added.parent, added.action, added.seat = sight, parent, action, seat
    added.sibling, sets[parent].first_child[action] = sets[parent].first_child[action], new
    find_actions(hand, suits, added.actions)
    return new
