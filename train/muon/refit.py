"""Expert iteration: the solver plays itself, and its networks learn from those games.

The critic learns their values, and the prior learns the solutions.
"""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from war_env.agents.base import pick_actions
from war_env.agents.network import NetworkAgent
from war_env.agents.planning.asking import values_of
from war_env.agents.planning.solver import solver_on
from war_env.agents.planning.worlds import Worlds
from war_env.engine.state import Array
from war_env.train.learners.base import Log
from war_env.train.muon.algorithm import TwoNetworkPPO, imitate
from war_env.train.muon.learner import MuonLearner
from war_env.train.muon.planned import PlannerCollector
from war_env.train.muon.rollout import Rollout

_EXPLORATION = 0.05  # an attacker plays cards that the solver never would, and those need values


class _SolverCollector(PlannerCollector):
    """Its rollout's `probs` are the solution's, for every slot."""

    def __init__(self, learner: MuonLearner, steps: int) -> None:
        super().__init__(learner, None, steps)
        shape = *self._rollout.actions.shape, self._core.action_count
        self._rollout = self._rollout._replace(probs=np.zeros(shape, np.float32))

    def plan(self, network: NetworkAgent, turn: int) -> tuple[Array, Array]:
        games, size = self._core.games, self._core.size
        hands, rows = games["seats"]["hand"][..., None].copy(), np.arange(len(games))
        solved = solver_on(network).solve(self._config.threads, games, rows, hands)[0][:, :, 0]
        probs = self._rollout.probs[:, turn] = solved.reshape(size, -1)
        draws = self._learner.ppo.rng.random(size)
        actions = pick_actions(probs + _EXPLORATION / probs.shape[1], draws)
        return actions, self._expected(network, solved).ravel()

    def _expected(self, network: NetworkAgent, probs: Array) -> Array:
        """Each seat's value, as a mean over the pairs of cards, with the true hands.

        The solution's own values would not do. They rest on a sample of hands that ignores past
        plays, and a critic that learns from them can add that bias up over hundreds of turns.
        """
        config, slots = self._config, probs.shape[2]
        worlds = Worlds(config.rules, self._core.games, 0, config.threads)
        expected = np.zeros((len(worlds), 2))
        for first, second in itertools.product(range(slots), repeat=2):
            after, chance = worlds.step(first, second), probs[:, 0, first] * probs[:, 1, second]
            for seat, rewards in enumerate((after.rewards, -after.rewards)):
                values = values_of(network, after.observe(seat, config.observation), slots)
                expected[:, seat] += chance * (rewards + config.gamma * values * ~after.over)
        return expected


class _Imitation(TwoNetworkPPO):
    def update_actor(
        self, minibatch: Rollout, critic_steps: Iterator[Array], lr_scale: float, ent_coef: float
    ) -> None:
        next(critic_steps)
        obs, probs = (each.reshape(-1, each.shape[2]) for each in (minibatch.obs, minibatch.probs))
        norm = imitate(self.actor, self.actor_optimizer, obs, probs, lr_scale)
        self.metrics.add_norm("actor", norm)


class RefitLearner(MuonLearner):
    algorithm = _Imitation

    def learn(self, steps: int, between_updates: Callable[[], None], log: Log) -> None:
        self.ppo.collector = _SolverCollector(self, steps)
        super().learn(steps, between_updates, log)
