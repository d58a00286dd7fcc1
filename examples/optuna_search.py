"""Optuna tunes `muon-ppo`, and cuts short the trials that fall behind. It needs `optuna`.

python examples/optuna_search.py [STEPS] [TRIALS]
"""

import statistics
import sys
import tempfile

import optuna

from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.training import train

steps = sys.argv[1] if len(sys.argv) > 1 else 2_000_000
trials = int(sys.argv[2]) if len(sys.argv) > 2 else 20


def objective(trial):
    settings = MuonPPOSettings(
        steps=steps,
        muon_rate=trial.suggest_float("muon_rate", 0.005, 0.2, log=True),
        ent_coef=trial.suggest_float("ent_coef", 0.001, 0.1, log=True),
        score_points=4,
    )
    curve = []

    def on_metrics(metrics):
        if scores := [value for name, value in metrics.items() if name.startswith("score/")]:
            curve.append(statistics.mean(scores))
            trial.report(curve[-1], metrics["steps"])
            if trial.should_prune():
                raise optuna.TrialPruned

    with tempfile.TemporaryDirectory() as folder:
        train(settings, folder, on_metrics=on_metrics)
    return curve[-1]


study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, n_trials=trials)
print(f"best mean score: {study.best_value:.1%} with {study.best_params}")
