"""Policy-space response oracles (arXiv 1711.00832), on a deck small enough for exact scores.

Each round trains a response to the population's equilibrium mixture, and adds it to the population.

python examples/psro.py [STEPS] [ROUNDS]
"""

import sys
import tempfile

import numpy as np

import war_env
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.training import train


def equilibrium(payoffs, iterations=20_000):
    """The weights that solve a symmetric zero-sum game, by optimistic multiplicative weights."""
    step = 0.2 / (np.abs(payoffs).max() + 1e-9)
    totals, last, average = np.zeros((3, len(payoffs)))
    for _ in range(iterations):
        logits = step * (totals + last)
        weights = np.exp(logits - logits.max())
        weights /= weights.sum()
        last = payoffs @ weights
        totals += last
        average += weights / iterations
    return average


def psro(settings, rounds):
    """Yields the mixture after each round. The rounds share `settings.steps`."""
    population, payoffs = [war_env.make_agent("random", settings.rules)], np.zeros((1, 1))
    mixture = war_env.mixture(population)
    for index in range(rounds):
        changes = {"steps": settings.steps // rounds, "seed": settings.seed * rounds + index}
        with tempfile.TemporaryDirectory() as folder:
            run = train(settings.changed(changes), folder, opponents=[mixture])
            response = war_env.make_agent(run.agent, name=f"response-{index}")
        margins = [war_env.exact_score(response, member) - 0.5 for member in population]
        population.append(response)
        payoffs = np.pad(payoffs, (0, 1))
        payoffs[-1, :-1], payoffs[:-1, -1] = margins, np.negative(margins)
        mixture = war_env.mixture(population, equilibrium(payoffs))
        yield mixture


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 2_000_000
    rounds = int(sys.argv[2]) if len(sys.argv) > 2 else 8
    sizes = {"num_envs": 1024, "n_steps": 6, "batch_size": 2048, "score_points": 1}
    settings = MuonPPOSettings(
        rules=war_env.Rules.tiny(), observation="table", steps=steps, **sizes
    )
    for index, mixture in enumerate(psro(settings, rounds), 1):
        print(f"round {index}: a best response scores {war_env.best_response(mixture).score:.1%}")
