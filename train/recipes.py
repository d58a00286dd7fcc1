"""The recipes by name."""

from collections.abc import Mapping
from typing import Any

from war_env.errors import one_of
from war_env.train.dqn import DQNSettings
from war_env.train.maskable_ppo import MaskablePPOSettings
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.ppo import PPOSettings
from war_env.train.recurrent_ppo import RecurrentPPOSettings
from war_env.train.settings import Settings

DEFAULT = MuonPPOSettings.algo
RECIPES: dict[str, type[Settings]] = {
    recipe.algo: recipe
    for recipe in (
        MuonPPOSettings,
        PPOSettings,
        MaskablePPOSettings,
        DQNSettings,
        RecurrentPPOSettings,
    )
}


def recipe_named(algo: str) -> type[Settings]:
    """Takes the library's spelling too: MaskablePPO is maskable-ppo."""
    squeezed = algo.lower().replace("-", "").replace("_", "")
    names = {name.replace("-", ""): name for name in RECIPES}
    return RECIPES[one_of("algo", names.get(squeezed, algo), RECIPES)]


def make_settings(algo: str, changes: Mapping[str, Any]) -> Settings:
    return recipe_named(algo)().changed(changes)
