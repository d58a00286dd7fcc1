"""PPO with Muon, from the rollout to the optimiser.

It departs from the usual PPO in five ways:

- Muon steps the hidden matrices, and Adam the biases and the last layer.
- A minibatch is whole rollouts of some games. So nothing is gathered, and the critic's one
  forward pass gives both the advantages and its own gradient.
- The actor and the critic share nothing, so each learns on a thread of its own. In the
  rollout, each thread plays half of the games.
- With a `learn_share` below 1, the gradient comes from a draw of the samples that teach most.
- The result is a running average of the weights.

The gradients are written out, since autograd's bookkeeping is a large share of so small a step.
"""

import itertools
import math
import threading
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import torch
from torch import Tensor

from war_env.agents.base import Agent
from war_env.agents.inputs import Inputs
from war_env.agents.network import Network
from war_env.agents.network.forward import CompiledMLP, Layer
from war_env.agents.network.sparse import summed
from war_env.engine.state import Array
from war_env.envs.sb3 import WarVecEnv
from war_env.jit.compiled import kernel
from war_env.jit.lanes import WIDTH
from war_env.train.learners.base import Log, OnGame, diverged, torch_tuned
from war_env.train.learners.sb3 import linear_layers, new_model
from war_env.train.ppo.matmul import Products
from war_env.train.ppo.rollout import Rollout, divided
from war_env.train.ppo.sparse_matmul import SparseProducts
from war_env.train.runs.folder import MUON_STATE
from war_env.train.warm_start import kept_critic

if TYPE_CHECKING:
    from war_env.train.recipes.muon_ppo import MuonPPOSettings

_MOMENTUM, _ADAM_DECAY, _ADAM_EPSILON = 0.9, 0.999, 1e-8
_NEWTON_SCHULZ, _NEWTON_SCHULZ_STEPS = (3.4445, -4.7750, 2.0315), 4  # Keller Jordan's quintic
_EVEN_LOTS = 0.1  # of a draw is left to pure chance, so that no sample's weight is huge


class MuonLearner:
    def __init__(self, settings: "MuonPPOSettings", opponents: Sequence[Agent], seed: int) -> None:
        self.settings = settings
        self.num_timesteps = 0
        self.halves = divided(settings, settings.self_rows())
        self.seat(opponents, None, lambda *_: None)
        # SB3's model gives the first weights, and is the form in which the average is saved.
        env = WarVecEnv(settings.num_envs, "random", settings.rules, settings.observation)
        with warnings.catch_warnings(action="ignore"):  # they are about SB3's own minibatches
            self.model = new_model(settings, env, seed)
        arithmetic = settings.arithmetic()
        self.products = (
            SparseProducts()
            if arithmetic["library"] == "sparse"
            else Products(**arithmetic, device=self.model.device)
        )
        self.actor, self.critic = (
            Perceptron(layers, self.products, settings.rules.action_count)
            for layers in linear_layers(self.model.policy)
        )
        self.set_random_seed(seed)
        self.rollout = Rollout(settings, settings.n_steps)
        self.figures: dict[str, float] = {}
        # Two threads that both make many small calls spend their time handing over the GIL.
        self.small_work = threading.Lock()

    def learn(self, steps: int, between_updates: Callable[[], None], log: Log) -> None:
        settings = self.settings
        for games in self.halves:
            games.reset(int(self.random.integers(2**62)))
        threads = settings.torch_threads()
        with (
            torch_tuned(threads),
            ThreadPoolExecutor(1, initializer=_tune_thread, initargs=(threads,)) as pool,
        ):
            beside = pool if settings.threads > 1 else None
            while self.num_timesteps < steps:
                between_updates()
                self.roll_out(beside)
                self.update(self.num_timesteps / steps, beside)
                self.num_timesteps += settings.num_envs * settings.n_steps
                if not (self.actor.is_finite() and self.critic.is_finite()):
                    raise diverged(self.num_timesteps)
                log(self.num_timesteps, self.figures)

    def roll_out(self, beside: ThreadPoolExecutor | None) -> None:
        """Play `n_steps` turns of every game. The actor plays as a saved agent does, compiled."""
        actor = CompiledMLP(self.actor.arrays(self.actor.weights), "ReLU", "softmax")
        rollout, (first, *rest) = self.rollout, self.halves
        luck = self.random.random(rollout.actions.shape)
        if any(opponent.runs_user_code for opponent in self.opponents):
            beside = None
        others = (beside.map if beside else map)(
            lambda games: games.roll_out(actor, luck, rollout), rest
        )
        first.roll_out(actor, luck, rollout)
        list(others)
        if rollout.actions.min() < 0:
            raise diverged(self.num_timesteps)
        for opponent, result, turns in rollout.outcomes[rollout.ended].tolist():
            if opponent >= 0:
                self.on_game(opponent, result, turns)

    def update(self, progress: float, beside: ThreadPoolExecutor | None) -> None:
        """Learn from the rollout. `progress` runs from 0 to 1 over the whole run."""
        settings = self.settings
        count = max(round(settings.num_envs * settings.n_steps / settings.batch_size), 1)
        edges = np.unique(np.linspace(0, settings.num_envs, count + 1, dtype=int))
        batches = [
            slice(edges[index], edges[index + 1])
            for _ in range(settings.n_epochs)
            for index in self.random.permutation(len(edges) - 1)
        ]
        pace = 1 - (1 - settings.last_rate) * progress
        rates, critic_rates = (
            (each * settings.muon_rate, each * settings.learning_rate, settings.weight_decay)
            for each in (pace, pace * settings.critic_pace)
        )
        entropy = settings.ent_coef * (1 - (1 - settings.last_entropy) * progress)
        updates = self.num_timesteps // (settings.num_envs * settings.n_steps)
        # A new critic's advantages are noise, which would only damage a trained actor.
        actor_waits = bool(settings.init) and updates < settings.critic_warmup

        lessons = self.teach_critic(batches, critic_rates, self.random.spawn(1)[0])
        if beside:
            ahead = [beside.submit(next, lessons) for _ in range(len(batches) + 1)]
            lessons = (future.result() for future in ahead)
        for games in batches:
            if actor_waits:
                next(lessons)
            else:
                self.teach_actor(games, lessons, entropy)
                with self.small_work:
                    self.actor.step(*rates)
        next(lessons)

        share = max(settings.average_rate, 1 / (1 + settings.average_span * updates))
        for part in (self.actor, self.critic):
            part.average.lerp_(part.weights, share)

    def teach_actor(self, games: slice, lessons: Iterator[Array], entropy: float) -> None:
        settings, rollout = self.settings, self.rollout
        actions, chances = rollout.actions[games].ravel(), rollout.chances[games].ravel()
        obs = rollout.obs[games].reshape(len(actions), -1)
        if settings.learn_share == 1:
            logits = self.actor.forward(obs)  # while the critic is still at work
            advantages = next(lessons)
            weights = np.full(len(obs), 1 / len(obs), np.float32)
        else:
            advantages = next(lessons)
            sizes = np.abs(advantages) * (1 - chances)  # of each sample's gradient by the logits
            rows, weights = draw_lots(sizes, settings.learn_share, self.random)
            actions, chances, advantages = actions[rows], chances[rows], advantages[rows]
            logits = self.actor.forward(obs.take(rows, 0))
        gradient = np.zeros_like(logits)
        self.figures["train/entropy_loss"] = -policy_gradient(
            logits, actions, chances, advantages, weights, settings.clip_range, entropy, gradient
        )
        self.actor.backward(gradient)

    def teach_critic(
        self, batches: list[slice], rates: tuple[float, ...], random: np.random.Generator
    ) -> Iterator[Array]:
        """Yields each minibatch's advantages once they are known, and again when all is done."""
        rollout, decays = self.rollout, (self.settings.gamma, self.settings.gae_lambda)
        for games in batches:
            rewards, ended = rollout.rewards[games], rollout.ended[games]
            (last_values,) = self.critic.forward(rollout.last_obs[games])
            obs = rollout.obs[games].reshape(rewards.size, -1)
            values = self.critic.forward(obs).reshape(rewards.shape)
            advantages = np.zeros_like(rewards)
            estimate_advantages(values, last_values, rewards, ended, *decays, advantages)
            # The target is the value plus the advantage, so that is the error too.
            errors = advantages.ravel()
            yield standardised(errors)
            if self.settings.learn_share == 1:
                self.critic.backward(errors[None] / -len(errors))
            else:
                rows, weights = draw_lots(np.abs(errors), self.settings.learn_share, random)
                self.critic.keep_samples(rows)
                self.critic.backward(-errors[None, rows] * weights)
            with self.small_work:
                self.critic.step(*rates)
        self.figures["train/value_loss"] = float(np.square(errors).mean())
        yield errors

    # The rest is the `Learner` protocol's bookkeeping.

    def network(self) -> Network:
        layers = tuple(self.actor.arrays(self.actor.average))
        settings = self.settings
        return Network(layers, "ReLU", "softmax", (), settings.rules, Inputs(settings.observation))

    def start_from(self, network: Network) -> None:
        self.actor.assign(network.dense)
        if self.settings.keep_critic:
            self.critic.assign(self.critic.arrays(torch.from_numpy(kept_critic(self.settings))))

    def seat(
        self, opponents: Sequence[Agent], weights: Sequence[float] | None, on_game: OnGame
    ) -> None:
        for games in self.halves if opponents else ():
            games.seat(opponents, weights)
        self.opponents, self.on_game = tuple(opponents), on_game

    def exploiter(self, target: Agent, seed: int) -> "MuonLearner":
        rival = MuonLearner(self.settings.for_exploiter(), [target], seed)
        for own, theirs in ((self.actor, rival.actor), (self.critic, rival.critic)):
            theirs.assign(own.arrays(own.average))
        return rival

    def set_random_seed(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def save(self, file: BinaryIO) -> None:
        parts = self.actor, self.critic
        for part, layers in zip(parts, linear_layers(self.model.policy), strict=True):
            for layer, (weights, biases) in zip(layers, part.split(part.average), strict=True):
                layer.load_state_dict({"weight": weights.T, "bias": biases})
        self.model.num_timesteps = self.num_timesteps
        self.model.save(file)  # type: ignore[arg-type]
        with zipfile.ZipFile(file, "a") as archive, archive.open(MUON_STATE, "w") as member:
            steps = [part.steps for part in parts]
            np.savez(member, *(part.state.cpu().numpy() for part in parts), steps=steps)

    def set_parameters(self, path: str) -> None:
        with zipfile.ZipFile(path) as archive, np.load(archive.open(MUON_STATE)) as saved:
            for index, part in enumerate((self.actor, self.critic)):
                part.state.copy_(torch.from_numpy(saved[f"arr_{index}"]).view_as(part.state))
                part.steps = int(saved["steps"][index])
                if not part.is_finite():
                    raise ValueError("its weights are not finite")


@kernel
def estimate_advantages(
    values: Array,
    last_values: Array,
    rewards: Array,
    ended: Array,
    gamma: float,
    decay: float,
    advantages: Array,
) -> None:
    """Generalised advantage estimation over [game, turn], up to each game's last value."""
    for game in range(len(values)):
        future = last_values[game]
        for turn in range(values.shape[1] - 1, -1, -1):
            target = rewards[game, turn] + (0.0 if ended[game, turn] else gamma * future)
            advantages[game, turn] = target - values[game, turn]
            future = values[game, turn] + decay * advantages[game, turn]


def standardised(values: Array) -> Array:
    return np.asarray((values - values.mean()) / (values.std() + np.float32(1e-8)))


def draw_lots(sizes: Array, share: float, random: np.random.Generator) -> tuple[Array, Array]:
    """About `share` of the rows, the larger the likelier, and weights for an unbiased mean."""
    relative = sizes / (sizes.mean() + np.float32(1e-30))
    chances = np.minimum(share * (_EVEN_LOTS + (1 - _EVEN_LOTS) * relative), 1)
    chances[sizes.argmax()] = 1  # so that no draw is empty
    rows = np.flatnonzero(random.random(len(sizes), np.float32) < chances)
    return rows, 1 / (len(sizes) * chances[rows])


@kernel
def policy_gradient(
    logits: Array,
    actions: Array,
    chances_before: Array,
    advantages: Array,
    weights: Array,
    clip_range: float,
    entropy_weight: float,
    gradient: Array,
) -> float:
    """The gradient of PPO's weighted loss by `logits[action, sample]`. Returns the entropy."""
    entropy = 0.0
    for sample, action in enumerate(actions):
        scores, slopes = logits[:, sample], gradient[:, sample]
        highest, odds, mean_score = scores[0], 0.0, 0.0
        for score in scores:
            highest = max(highest, score)
        for slot in range(len(scores)):
            slopes[slot] = math.exp(scores[slot] - highest)
            odds += slopes[slot]
            mean_score += slopes[slot] * scores[slot]
        mean_score /= odds
        advantage, weight = advantages[sample], weights[sample]
        entropy += weight * (highest + math.log(odds) - mean_score)

        ratio = slopes[action] / odds / chances_before[sample]
        clipped = (ratio - 1) * math.copysign(1, advantage) > clip_range
        pull = 0.0 if clipped else advantage * ratio
        for slot in range(len(scores)):
            push = pull + entropy_weight * (scores[slot] - mean_score)
            slopes[slot] = (slopes[slot] / odds * push - pull * (slot == action)) * weight
    return entropy


class Perceptron:
    """ReLU layers and their optimiser. Each flat tensor has the hidden matrices first."""

    def __init__(self, layers: Sequence[torch.nn.Linear], products: Products, slots: int) -> None:
        self.products = products
        self.shapes = [(layer.in_features, layer.out_features) for layer in layers]
        self.hidden_size = sum(inputs * outputs for inputs, outputs in self.shapes[:-1])
        size = sum((inputs + 1) * outputs for inputs, outputs in self.shapes)
        self.state = torch.zeros(4, size, device=products.device)
        self.weights, self.average, self.momentum, self.squares = self.state
        self.gradient = torch.zeros_like(self.weights)
        self.layers, self.gradients = self.split(self.weights), self.split(self.gradient)
        self.steps = 0
        self.inputs: list[Tensor] = []
        size = self.shapes[0][0]  # this matrix turns a rollout's differences into observations
        summing = np.pad(summed(np.eye(size), slots), ((0, -size % WIDTH), (0, 0)))
        self.summing = torch.from_numpy(summing).to(products.device)
        self.assign(
            [(each.weight.data.T.cpu().numpy(), each.bias.data.cpu().numpy()) for each in layers]
        )

    def forward(self, obs: Array) -> Array:
        """From rows of a rollout's observations, to outputs as [output, sample]."""
        products, ((weights, biases), *hidden, last) = self.products, self.layers
        self.inputs = [torch.from_numpy(obs).to(products.device, products.dtype)]
        for layer in (self.summing @ weights, biases), *hidden:
            self.inputs.append(products.relu_layer(self.inputs[-1], *layer))
        self.inputs[-1] = self.inputs[-1].float()  # the last layer always has full precision
        return products.outputs(self.inputs[-1], *last)

    def keep_samples(self, rows: Array) -> None:
        """Narrow the last forward pass to these."""
        index = torch.from_numpy(rows).to(self.products.device)
        self.inputs = [each.index_select(0, index) for each in self.inputs]

    def backward(self, gradient: Array) -> None:
        """From the loss's gradient by the last outputs, to its gradient by every weight."""
        products, inputs = self.products, self.inputs
        by_weights, by_sums = products.back_from_outputs(gradient, self.layers[-1][0], inputs[-1])
        found = [by_weights, torch.from_numpy(gradient.sum(1))]
        for index in range(len(self.layers) - 2, 0, -1):
            found[:0] = products.by_parameters(inputs[index], by_sums)
            by_sums = products.by_earlier_sums(by_sums, self.layers[index][0], inputs[index])
        by_weights, by_biases = products.by_parameters(inputs[0], by_sums)
        found[:0] = self.summing.T @ by_weights.float(), by_biases
        for own, part in zip(itertools.chain(*self.gradients), found, strict=True):
            own.copy_(part)

    def step(self, muon_rate: float, adam_rate: float, weight_decay: float) -> None:
        self.steps += 1
        self.momentum.lerp_(self.gradient, 1 - _MOMENTUM)

        rest = slice(self.hidden_size, None)
        squares = self.squares[rest].lerp_(self.gradient[rest].square(), 1 - _ADAM_DECAY)
        spread = (squares / (1 - _ADAM_DECAY**self.steps)).sqrt_().add_(_ADAM_EPSILON)
        rate = adam_rate / (1 - _MOMENTUM**self.steps)
        self.weights[rest].addcdiv_(self.momentum[rest], spread, value=-rate)

        self.gradient.lerp_(self.momentum, _MOMENTUM)  # Nesterov's look ahead
        for (weights, _), (direction, _) in zip(self.layers[:-1], self.gradients, strict=False):
            inputs, outputs = weights.shape
            rate = muon_rate * max(outputs / inputs, 1) ** 0.5
            weights.mul_(1 - muon_rate * weight_decay).sub_(orthogonalized(direction), alpha=rate)

    def split(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each layer's weights[inputs, outputs] and biases, as views."""
        sizes = [*map(math.prod, self.shapes), *(size for _, size in self.shapes)]
        parts, count = torch.split(flat, sizes), len(self.shapes)
        return [(parts[at].view(self.shapes[at]), parts[count + at]) for at in range(count)]

    def arrays(self, flat: Tensor) -> list[Layer]:
        layers = self.split(flat.to("cpu", copy=True))
        return [(weights.numpy(), biases.numpy()) for weights, biases in layers]

    def assign(self, layers: Sequence[Layer]) -> None:
        for own, given in zip(itertools.chain(*self.layers), itertools.chain(*layers), strict=True):
            own.copy_(torch.tensor(given))
        self.average.copy_(self.weights)

    def is_finite(self) -> bool:
        return bool(self.weights.isfinite().all())


def orthogonalized(matrix: Tensor) -> Tensor:
    """The same singular vectors, with every singular value moved towards 1."""
    if len(matrix) > matrix.shape[1]:  # the other way round, the products are smaller
        return orthogonalized(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    result: Tensor = matrix / (matrix.norm() + 1e-12)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = result @ result.T
        terms = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        result = torch.addmm(result, terms, result, beta=linear)
    return result


def _tune_thread(threads: int) -> None:
    """Torch keeps both of these for each thread."""
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
