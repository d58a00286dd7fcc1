"""A batch of episodes against a pool of opponents. Every env is an adapter over this."""

import itertools
import operator
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import error, spaces

from war_env.agents.base import ASKED, Agent
from war_env.agents.driver import Driver
from war_env.agents.inputs import SPACE_KIND
from war_env.agents.loading import make_agents
from war_env.agents.specs import Opponents
from war_env.engine import batch
from war_env.engine.actions import check_action, check_actions
from war_env.engine.cards import Piles, parse_deal
from war_env.engine.chance import seed_key
from war_env.engine.full_state import full_states
from war_env.engine.game import Game
from war_env.engine.layout import kind_named, lower_bounds
from war_env.engine.reward import REWARDS
from war_env.engine.rules import Rules
from war_env.engine.state import GAME, NO_LIMIT, PLACES, Array, new_games
from war_env.envs import episodes
from war_env.envs.buffers import Buffers
from war_env.envs.episodes import OPPONENT_ACTION, OPPONENT_INDEX, RESULT
from war_env.errors import InputError, one_of, weights_of, whole_number
from war_env.jit.threads import share_rows, thread_count

SELF = "self"  # the opponent that gives the caller both seats
MAX_BATCH_BYTES = 16 * 2**30  # for an env's games, observations and opponents' states together
_OBSERVATION_COPIES = 7  # the buffers, a reset's own, and the bounds of a batched space
_FLOAT32, _INT8 = np.dtype(np.float32), np.dtype(np.int8)  # quicker to allocate by than the types
_GAMES_PER_THREAD = 1024  # with fewer, waking a thread costs more than it saves


class ResetNeededError(error.ResetNeeded, InputError, RuntimeError):
    """A step before the first reset, or after the end of a game."""


class LiveGame(Game):
    """An env's own game, which only the env may move. Its copies are plain games."""

    def step(self, action_0: int | None = None, action_1: int | None = None) -> None:
        raise InputError("this game belongs to an env: step the env, or a copy of the game")

    def __reduce__(self) -> tuple[Any, ...]:
        return Game.from_records, (self.rules, self.records)


class Step(NamedTuple):
    """What a step returns, in fresh arrays with an entry for each row."""

    obs: Array
    rewards: Array
    terminated: Array
    truncated: Array
    info: dict[str, Array]


class ResettingStep(NamedTuple):
    """A step after which finished games were replaced, and how they ended."""

    step: Step
    rows: Array  # the finished ones, which the fields below follow
    last_obs: Array
    last_info: dict[str, Array]
    totals: Array  # each one's return and length


class Core:
    """Each row is seat 0 of a game. Until `set_opponent` is called, the caller plays seat 1 too.

    With `both_seats`, rows 2i and 2i + 1 are seats 0 and 1 of game i.
    Threads take turns by `lock`, which an adapter holds too if it makes several calls.
    """

    def __init__(
        self,
        size: int,
        rules: Rules,
        observation: str,
        reward: str,
        num_threads: int | None = 1,
        max_steps: int | None = None,
        both_seats: bool = False,
    ) -> None:
        self.size = size = whole_number("num_envs", size, 1)
        if both_seats and size % 2:
            raise InputError(
                f"with opponent='self' each game takes two rows, so num_envs must be even: "
                f"use {size + 1}, not {size}"
            )
        self.seats = 2 if both_seats else 1
        self.rules = rules
        self.kind = kind_named(observation)
        self.observation_size = self.kind.size(rules)
        self.action_count = rules.action_count
        self._require_room([])
        threads = thread_count(num_threads)
        self.lock = threading.RLock()
        self.games = new_games(size // self.seats, rules)
        self.episodes = np.zeros(len(self.games), episodes.EPISODE)
        self.episodes["observation"] = self.kind.number
        self.episodes["pays_lead"] = one_of("reward", reward, REWARDS) == "lead"
        limit = NO_LIMIT if max_steps in (None, -1) else max_steps  # `make_vec` may pass -1
        self.episodes["max_steps"] = min(whole_number("max_episode_steps", limit, 1), NO_LIMIT)
        self.rows = np.arange(size)
        self.started = self._playing = False
        self._buffers = Buffers((size, self.observation_size))
        self._driver = Driver([], 1, threads)
        self.pool = np.array([(1.0, ASKED)], episodes.POOL)
        useful = size // _GAMES_PER_THREAD if num_threads is None else len(self.games)
        self._threads = max(min(threads, useful), 1)

    def __getstate__(self) -> dict[str, Any]:
        with self.lock:  # so that a copy taken from another thread has whole games
            whole = {"games": self.games.copy(), "episodes": self.episodes.copy()}
            return vars(self) | whole | {"lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.RLock())

    def observation_space(self) -> spaces.Box:
        space = spaces.Box(lower_bounds(self.rules, self.kind.name), 1, dtype=np.float32)
        setattr(space, SPACE_KIND, self.kind.name)  # a model keeps its space, even in its zip
        return space

    def action_space(self) -> spaces.Discrete[np.int64]:
        return spaces.Discrete(self.action_count)

    def state_space(self) -> spaces.Box:
        low = np.tile(self.observation_space().low, 2)
        return spaces.Box(np.pad(low, (0, 4 * PLACES)), 1, dtype=np.float32)

    def state(self) -> Array:
        """Each row's game with its hidden cards, from that row's seat."""
        self.require_started()
        with self.lock:
            return full_states(self.games, self.seats, self.kind, self.rules)

    @property
    def opponents(self) -> tuple[Agent, ...]:
        return self._driver.agents

    @property
    def asks(self) -> bool:
        """Whether an opponent needs `ask` before each turn. Kernels play the simple ones."""
        return self._driver.asks

    def set_opponent(self, opponent: Opponents, weights: Sequence[float] | None = None) -> None:
        """Swap the pool now. A game under way keeps its opponent only if that very agent stays."""
        if self.seats == 2:
            if is_self(opponent) and weights is None:
                return
            raise InputError("a self-play env has no opponent to change: make a new env")
        if any(map(is_self, opponent if isinstance(opponent, list | tuple) else [opponent])):
            raise InputError(
                "'self' gives each game two rows, so it is passed alone when a vector env is "
                "made: make_vec(..., opponent='self') or WarVecEnv(n, opponent='self'). "
                "For both seats of one game, use the PettingZoo env"
            )
        agents = make_agents(opponent, self.rules)
        self._require_room(agents)
        driver = Driver(agents, 1, self._driver.threads)
        pool = np.zeros(len(agents), episodes.POOL)
        running = np.cumsum(weights_of(weights, len(agents)))
        pool["style"], pool["up_to"] = driver.styles, running / running[-1]
        with self.lock:
            if self.started:
                staying = np.flatnonzero(list(map(operator.is_, self.opponents, agents)))
                before = self.episodes["opponent"].copy()
                replaced = np.flatnonzero(~np.isin(before, staying))
                episodes.draw_opponents(self.episodes, pool, replaced)
                driver.take_over(self._driver, before, self.episodes["opponent"])
            self._driver, self.pool = driver, pool

    def game(self, row: int) -> Game:
        """A live view of a row's game."""
        self.require_started()
        index = row // self.seats
        return LiveGame.from_records(self.rules, self.games[index : index + 1])

    def require_started(self) -> None:
        if not self.started:
            raise ResetNeededError("call reset() before using the environment")

    def require_playing(self) -> None:
        """For `step_one`, which never deals a new game."""
        if not self._playing:
            self.require_started()
            raise ResetNeededError("the game is over: call reset() before the next step")

    def piles_in(self, options: Mapping[str, Any] | None, *other_keys: str) -> Piles | None:
        """Check a reset's options, and return their deal if they have one."""
        if not isinstance(options, Mapping | None):
            raise InputError(f"options must be a dict, not {options!r}")
        for key in options or ():
            one_of("a key of reset's options", key, ("deal", *other_keys))
        deal = (options or {}).get("deal")
        return None if deal is None else parse_deal(deal, self.rules)

    def reset(
        self, rows: Array, seeds: Sequence[int | None] | None = None, piles: Piles | None = None
    ) -> None:
        """Start the next game in these rows. A seed starts that row's games from the beginning.

        A game with two rows takes the seed of its first.
        """
        if not self.started and len(rows) < self.size:
            raise ResetNeededError("the first reset must cover every game")
        self._require_whole_games(rows)
        games = rows[:: self.seats] // self.seats
        with self.lock:
            if seeds is not None or not self.started:
                seeds = [None] * len(games) if seeds is None else seeds[:: self.seats]
                new = [not self.started or seed is not None for seed in seeds]
                keys = [seed_key(seed) for seed in itertools.compress(seeds, new)]
                self.episodes["stream"][games[new]] = keys
                self.episodes["number"][games[new]] = 0
            episodes.begin_games(self.games, self.episodes, self.pool, games)
            self.redeal(rows, piles)
            self.started = self._playing = True

    def redeal(self, rows: Array, piles: Piles | None) -> None:
        """Give games that have just been reset these piles, if any, in place of their own."""
        if piles is not None:
            batch.deal_piles(self.games, rows // self.seats, piles)

    def observe(self, rows: Array) -> tuple[Array, dict[str, Array]]:
        """The observations and infos of these rows, as a reset gives them."""
        games, form = rows // self.seats, (self.kind, self.rules)
        with self.lock:
            obs, masks, _ = batch.observe_rows(self.games, games, 0, *form)
            if self.seats == 2:
                odd = rows % 2 == 1
                obs[odd], masks[odd], _ = batch.observe_rows(self.games, games[odd], 1, *form)
        return obs, _info(
            masks.astype(np.int8),
            self.episodes["opponent"][games].astype(np.int64),
            np.full(len(rows), -1, np.int64),
            np.zeros(len(rows), np.int64),
            np.zeros(len(rows), np.bool_),
        )

    def step(self, actions: Any) -> Step:
        """Play a turn in every game. One that had finished is dealt anew instead."""
        self.require_started()
        size = self.size
        actions = check_actions(actions, size, self.action_count)
        with self.lock:
            asked = self.ask() if self.asks else actions  # unread if nobody is asked
            obs = self._buffers.fresh()
            masks = np.empty((size, self.action_count), np.int8)
            rewards = np.empty(size)
            flags, numbers = np.empty((3, size), np.bool_), np.empty((3, size), np.int64)
            out = obs, masks, rewards, flags, numbers
            arguments = self.games, self.episodes, self.pool, actions, asked, out
            share_rows(episodes.STEPS[self.seats], arguments, len(self.games), self._threads)
        index, action = numbers[OPPONENT_INDEX], numbers[OPPONENT_ACTION]
        info = _info(masks, index, action, numbers[RESULT], flags[episodes.AT_LIMIT])
        return Step(obs, rewards, flags[episodes.TERMINATED], flags[episodes.TRUNCATED], info)

    def step_and_reset(self, actions: Any) -> ResettingStep:
        """`step`, with finished games replaced at once."""
        with self.lock:
            step = self.step(actions)
            rows = np.flatnonzero(step.terminated | step.truncated)
            last_obs = step.obs[rows]
            last_info = {key: values[rows] for key, values in step.info.items()}
            games, seats = np.divmod(rows, self.seats)
            returns = self.episodes["paid"][games] * (1 - 2 * seats)
            totals = np.stack([returns, self.games["table"]["turns"][games]], 1)
            if len(rows):
                self.reset(rows)
                step.obs[rows], first_info = self.observe(rows)
                for key, values in first_info.items():
                    step.info[key][rows] = values
        return ResettingStep(step, rows, last_obs, last_info, totals)

    def step_one(self, action: Any, theirs: Any = 0) -> tuple[Array, float, bool, dict[str, Any]]:
        """`step` for a batch of one, in plain values. The caller holds the lock."""
        if not self._playing:
            self.require_playing()
        count = self.action_count
        if type(action) is not int or not 0 <= action < count:  # the usual case spares a call
            action = check_action(action, count)
        if self._driver.asks:
            theirs = int(self.ask()[0])
        elif type(theirs) is not int or not 0 <= theirs < count:
            theirs = check_action(theirs, count)
        obs, mask = np.empty(self.observation_size, _FLOAT32), np.empty(count, _INT8)
        reward, over, index, theirs, result, at_limit = episodes.step_one(
            self.games, self.episodes, action, theirs, obs, mask
        )
        self._playing = not over
        return obs, reward, over, _info(mask, index, theirs, result, at_limit)

    def step_rows(self, actions: Any, rows: Array) -> Step:
        """`step` for these rows alone. The other games wait as they are."""
        self.require_started()
        self._require_whole_games(rows)
        if any(getattr(agent, "keeps_rows", False) for agent in self.opponents):
            raise InputError("against an opponent that carries state, every game steps at once")
        spread = np.zeros(self.size, np.int64)
        spread[rows] = check_actions(actions, len(rows), self.action_count)
        waiting = np.setdiff1d(self.rows // self.seats, rows // self.seats)
        with self.lock:
            kept = self.games[waiting], self.episodes[waiting]
            try:
                self.episodes["done"][waiting] = True  # so no opponent is asked about them
                step = self.step(spread)
            finally:
                self.games[waiting], self.episodes[waiting] = kept
        info = {key: values[rows] for key, values in step.info.items()}
        return Step._make([*(values[rows] for values in step[:4]), info])

    def _require_whole_games(self, rows: Array) -> None:
        if self.seats == 2 and not np.array_equal(rows[::2] ^ 1, rows[1::2]):
            raise InputError("rows 2i and 2i + 1 are one game: step or reset both, or neither")

    def _require_room(self, opponents: Sequence[Agent]) -> None:
        per_row = GAME.itemsize // self.seats + 4 * _OBSERVATION_COPIES * self.observation_size
        per_row += sum(agent.bytes_per_game for agent in opponents)
        if self.size * per_row > MAX_BATCH_BYTES:
            raise InputError(
                f"num_envs={self.size:,} would need over {MAX_BATCH_BYTES // 2**30} GiB of memory: "
                f"with these settings the limit is {MAX_BATCH_BYTES // per_row:,}"
            )

    def ask(self) -> Array:
        """The actions of the opponents that are not compiled into the step."""
        assigned = np.where(self.episodes["done"], -1, self.episodes["opponent"])
        return self._driver.choose(self.games, assigned)


def is_self(opponent: object) -> bool:
    return isinstance(opponent, str) and opponent == SELF


def info_rows(info: Mapping[str, Array], rows: Array | slice = slice(None)) -> list[dict[str, Any]]:
    """A batch's info as a dict for each row."""
    chosen = (values[rows] for values in info.values())
    columns = (list(values.copy()) if values.ndim > 1 else values.tolist() for values in chosen)
    return [dict(zip(info, values, strict=True)) for values in zip(*columns, strict=True)]


def _info(mask: Any, index: Any, action: Any, result: Any, at_limit: Any) -> dict[str, Any]:
    return {
        "action_mask": mask,
        "opponent_index": index,
        "opponent_action": action,
        "result": result,
        "at_limit": at_limit,
    }
