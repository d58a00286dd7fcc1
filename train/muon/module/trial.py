"""The trial that a user's module must pass before a run's folder is made."""

import re
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from war_env.agents.generators import kept_generators
from war_env.agents.loading import make_agents
from war_env.errors import InputError, MissingExtraError
from war_env.train.learners.base import DivergedError, torch_tuned
from war_env.train.muon.config import Config
from war_env.train.muon.module.learner import ModuleLearner
from war_env.train.muon.module.model import Maker, Replica

# Autograd's names of operations that cannot spread a row's logits any further apart.
_RESHAPING = re.compile("View|Squeeze|Slice|Select|MaskedFill|ToCopy|Clone|LogSoftmax|Sub")


def try_module(config: Config, make: Maker, name: str) -> None:
    """Refuse a module that cannot play, learn or be saved."""
    refusal = f"module {name} cannot be trained"
    # One update, whose rates are 0 so that the module alone can be at fault.
    trial = replace(config.for_exploiter(), num_envs=7, n_steps=5, batch_size=35, n_epochs=1)
    trial = replace(trial, muon_rate=0, learning_rate=0, learn_share=1)
    trial = replace(trial, ent_coef=0, vf_coef=1, limit_penalty=0)
    with kept_generators(), torch_tuned(1):
        make()  # whose refusals name it already
        try:
            learner = ModuleLearner(trial, make, name, make_agents("random", config.rules), 0)
            learner.learn(1, lambda: None, lambda *_: None)
            learner.saved()
            obs = torch.from_numpy(learner.collector.rollout.obs)
            _check_outputs(learner.model.replicas[0].module.cpu(), make(), trial, obs)
        except DivergedError as error:
            raise InputError(
                f"{refusal}: it gives {_not_finite(learner)} NaN or infinite"
            ) from error
        except (InputError, ValueError) as error:
            raise InputError(f"{refusal}: {error}") from error
        except MissingExtraError:
            raise
        except Exception as error:
            raise InputError(f"{refusal}: {type(error).__name__}: {error}") from error


def _not_finite(learner: ModuleLearner) -> str:
    collector = learner.collector
    if not np.isfinite(collector.rollout.probs).all():
        return "logits that are"
    return "a gradient that is" if np.isfinite(collector.values).all() else "a value that is"


def _check_outputs(trained: nn.Module, fresh: nn.Module, config: Config, obs: Tensor) -> None:
    """These faults raise no error, but train a poor agent. `obs` is [game, turn, value]."""

    def outputs(module: nn.Module, obs: Tensor) -> list[Tensor]:
        replica = Replica(module, (), replace(config, precision="float32"))
        state = replica.initial_state(len(obs))
        for seen in obs.unbind(1):
            logits, values, state = replica.turn(seen.contiguous(), state)
        return [logits, values]

    def agree(module: nn.Module, others: Tensor) -> bool:
        pairs = zip(outputs(trained, obs), outputs(module, others), strict=True)
        return all(one[3].allclose(other[3], 1e-4, 1e-6) for one, other in pairs)

    for training in (True, False):
        if squashing := _squashing(outputs(trained.train(training), obs)[0]):
            raise ValueError(
                f"its policy ends in a {squashing}, so it could never favour a card strongly. "
                f"forward must return logits: leave out the {squashing}"
            )
    if not agree(trained, obs[[3] * len(obs)]):
        raise ValueError(
            "its answer for one game depends on the other games in the batch. Axis 0 of obs is the "
            "games: no softmax, normalisation, attention or recurrent layer may run along it"
        )
    fresh.load_state_dict(trained.state_dict())
    if not agree(fresh.eval(), obs):
        raise ValueError(
            "a new one with the same state_dict plays otherwise, so a checkpoint could not restore "
            "it. Keep whatever is drawn at random or changes in a parameter or a persistent buffer"
        )


def _squashing(logits: Tensor) -> str | None:
    """The function that confines these logits to a narrow range, if one does."""
    if ((logits >= 0).all(1) & ((logits.sum(1) - 1).abs() < 1e-4)).float().mean() > 0.5:
        return "softmax"
    step = logits.grad_fn
    while step and _RESHAPING.match(step.name()):
        step = step.next_functions[0][0]
    found = re.match("Softmax|Sigmoid|Tanh", step.name() if step else "")
    return found[0].lower() if found else None
