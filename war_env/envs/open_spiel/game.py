"""The registered game and its parameters.

Seat 0 chooses and then seat 1, which does not see that choice. Chance lays one card at a time,
in the deal and in each shuffle. It lays ranks alone, unless the observation needs the memory.
"""

from dataclasses import asdict
from typing import Any

import pyspiel

from war_env.engine.cards import deck
from war_env.engine.layout import kind_named
from war_env.engine.rules import Rules, resolve_rules
from war_env.envs.open_spiel.observer import Observer, PerfectRecallObserver
from war_env.envs.open_spiel.position import Position
from war_env.envs.open_spiel.state import WarState
from war_env.errors import InputError, whole_number

MAX_TURNS = 100_000  # an information state has a row for each

# OpenSpiel gives each parameter a type, and has no None. These leave a rule as `game` has it.
_UNSET = {name: "" if isinstance(value, str) else -1 for name, value in asdict(Rules()).items()}
# `preset` is `game` for `rl_environment.Environment`, which has an argument of that name.
_PARAMETERS = {"game": "arneson", "preset": "", "observation": "table", **_UNSET}

_TYPE = pyspiel.GameType(
    short_name="war_env_arneson",
    long_name="Arneson's War",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
    information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=2,
    min_num_players=2,
    provides_information_state_string=True,
    provides_information_state_tensor=True,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification=_PARAMETERS,
)


class WarGame(pyspiel.Game):  # type: ignore[misc]
    """Its parameters are `game` or `preset`, `observation` and `Rules`' fields, with 0 for None.

    Actions and observations are `WarEnv`'s. The one reward is the result, at the end.
    """

    def __init__(self, params: dict[str, Any] | None = None) -> None:
        parameters = _PARAMETERS | (params or {})
        game, preset = str(parameters.pop("game")), str(parameters.pop("preset"))
        if preset and game not in (preset, _PARAMETERS["game"]):
            raise InputError(f"preset is another name for game: give {preset!r} or {game!r}")
        kind = kind_named(parameters.pop("observation"))
        self.observation = kind.name
        changes = {name: value for name, value in parameters.items() if value != _UNSET.get(name)}
        if changes.get("wars_to_win") == 0:
            changes["wars_to_win"] = None
        self.rules = rules = resolve_rules(changes, preset or game)
        self.start = Position(rules, suits=kind.needs_memory, waiting=(tuple(deck(rules)),))
        # A war goes on past the limit, for as long as both seats have cards to tie with.
        self.most_turns = whole_number("max_turns", rules.max_turns, 1, MAX_TURNS)
        self.most_turns += rules.deck_size // 2
        info = pyspiel.GameInfo(
            num_distinct_actions=rules.action_count,
            max_chance_outcomes=self.start.kinds,
            num_players=2,
            min_utility=-1.0,
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=2 * self.most_turns,
        )
        settled = {name: value or 0 for name, value in asdict(rules).items()}
        super().__init__(_TYPE, info, {"observation": self.observation, **settled})

    def __reduce__(self) -> tuple[object, ...]:
        """OpenSpiel's own pickle restores the C++ half alone."""
        return type(self), (self.get_parameters(),)

    def new_initial_state(self) -> WarState:
        return WarState(self)

    def max_chance_nodes_in_history(self) -> int:
        return self.rules.deck_size + 2 * (1 + self.rules.face_down) * self.most_turns

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> Observer | None:
        """None, as OpenSpiel asks, for any view but a seat's own: the table and its hand."""
        if params:
            raise InputError(f"an observer has no parameters, and was given {params}")
        wanted = iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False)
        own_view = wanted.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER
        if not (own_view and wanted.public_info):
            return None
        return PerfectRecallObserver(self) if wanted.perfect_recall else Observer(self)


pyspiel.register_game(_TYPE, WarGame)
