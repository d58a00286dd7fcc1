"""The game for OpenSpiel. Importing this registers "war_env_arneson".

Seat 0 chooses and then seat 1, which does not see that choice. Chance lays one card at a time,
in the deal and in each shuffle. It lays ranks alone, unless the observation is "memory".
"""

from dataclasses import asdict
from typing import Any

import numpy as np

from war_env.agents.chances import chances_of, needs_suits, require_chances
from war_env.agents.loading import make_agent
from war_env.agents.table import TableAgent
from war_env.engine.layout import OBSERVATIONS, observation_size
from war_env.engine.rules import Rules, resolve_rules
from war_env.envs.position import Position
from war_env.errors import InputError, one_of, require_extra, whole_number

require_extra("open-spiel", "pyspiel")

import pyspiel  # noqa: E402
from open_spiel.python.policy import Policy  # noqa: E402

MAX_TURNS = 100_000  # an information state has a row for each

# OpenSpiel gives each parameter a type, and has no None. These leave a rule as `game` has it.
_UNSET = {name: "" if isinstance(value, str) else -1 for name, value in asdict(Rules()).items()}
_PARAMETERS = {"game": "arneson", "observation": "table", **_UNSET}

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
    """Its parameters are `game`, `observation` and the fields of `Rules`, with 0 for None."""

    def __init__(self, params: dict[str, Any] | None = None) -> None:
        given = _PARAMETERS | (params or {})
        game = str(given.pop("game"))
        self.observation = one_of("observation", given.pop("observation"), OBSERVATIONS)
        changes = {name: value for name, value in given.items() if value != _UNSET.get(name)}
        if changes.get("wars_to_win") == 0:
            changes["wars_to_win"] = None
        self.rules = rules = resolve_rules(changes, game)
        self.start = Position.before_deal(rules, suits=self.observation == "memory")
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

    def new_initial_state(self) -> "WarState":
        return WarState(self)

    def max_chance_nodes_in_history(self) -> int:
        return self.rules.deck_size + 2 * (1 + self.rules.face_down) * self.most_turns

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> "_Observer":
        wanted = iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False)
        own_view = wanted.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER
        if params or not (own_view and wanted.public_info):
            raise InputError("an observer sees the table and its own hand, and has no parameters")
        return _Recaller(self) if wanted.perfect_recall else _Observer(self)


class WarState(pyspiel.State):  # type: ignore[misc]
    def __init__(self, game: WarGame) -> None:
        super().__init__(game)
        self.position = game.start

    def current_player(self) -> int:
        if self.position.waiting:
            return int(pyspiel.PlayerId.CHANCE)
        return int(pyspiel.PlayerId.TERMINAL) if self.is_terminal() else len(self.position.chosen)

    def is_terminal(self) -> bool:
        return self.position.result is not None

    def returns(self) -> list[float]:
        result = self.position.result or 0
        return [float(result), float(-result)]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return self.position.chances()

    def _legal_actions(self, player: int) -> list[int]:
        return list(range(self.position.slots(player)))

    def _apply_action(self, action: int) -> None:
        self.position = self.position.after(action)

    def _action_to_string(self, player: int, action: int) -> str:
        return self.position.name_of(action) if player < 0 else f"slot {action}"

    def __str__(self) -> str:
        return str(self.position)


class _Observer:
    """The observation that the envs give."""

    def __init__(self, game: WarGame) -> None:
        self.kind = game.observation
        self.tensor = np.zeros(observation_size(game.rules, self.kind), np.float32)
        self.dict = {"observation": self.tensor}

    def set_from(self, state: WarState, player: int) -> None:
        position = state.position
        self.tensor[:] = position.game().observe(player, self.kind) if position.record else 0

    def string_from(self, state: WarState, player: int) -> str:
        self.set_from(state, player)
        return " ".join(f"{value:g}" for value in self.tensor.tolist())


class _Recaller(_Observer):
    """The seat, then for each turn its hand, its slot and the two cards played."""

    def __init__(self, game: WarGame) -> None:
        width = 3 * game.start.kinds + game.rules.action_count
        self.tensor = np.zeros(2 + (game.most_turns + 1) * width, np.float32)
        self.dict = {"seat": self.tensor[:2], "turns": self.tensor[2:].reshape(-1, width)}

    def set_from(self, state: WarState, player: int) -> None:
        counts = np.frombuffer(state.position.seen[player].counts, np.uint8)
        self.tensor[: len(counts)], self.tensor[len(counts) :] = counts, 0

    def string_from(self, state: WarState, player: int) -> str:
        return state.position.seen[player].story


class AgentPolicy(Policy):  # type: ignore[misc]
    """Any agent that `best_response` takes, as a policy for both seats."""

    def __init__(
        self,
        game: WarGame,
        agent: Any,
        *,
        deterministic: bool | None = None,
        allow_other_rules: bool = False,
    ) -> None:
        super().__init__(game, [0, 1])
        self.agent = make_agent(
            agent, game.rules, 0, deterministic=deterministic, allow_other_rules=allow_other_rules
        )
        require_chances(self.agent)
        if needs_suits(self.agent) and game.observation != "memory":
            raise InputError(
                f"the play of agent {self.agent.name!r} depends on suits: "
                'load the game with {"observation": "memory"}'
            )

    def action_probabilities(
        self, state: WarState, player_id: int | None = None
    ) -> dict[int, float]:
        seat = state.current_player() if player_id is None else player_id
        position, agent = state.position, self.agent
        held = position.slots(seat)
        if isinstance(agent, TableAgent):
            masks = np.arange(agent.rules.action_count)[None] < held
            chances = agent.chances(position.key(seat, agent.table.detail), masks)[0]
        else:
            chances = chances_of(agent, position.game().records, np.array([seat]))[0]
        # An empty slot plays the highest card held.
        chances = np.append(chances[: held - 1], chances[held - 1 :].sum())
        return dict(enumerate((chances / chances.sum()).tolist()))


pyspiel.register_game(_TYPE, WarGame)
