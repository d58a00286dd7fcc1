"""A module's collector, against the vector env and the exported agent."""

import numpy as np
import pytest
from tiny_learners import new_module_learner, taught

import war_env
from war_env.agents.adapters.forward_pass import softmax
from war_env.envs.sb3 import WarVecEnv


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "opponents", "threads"), [("Plain", "self", 1), ("Recurrent", "counter,saver", 2)]
)
def test_rollouts_are_what_the_env_and_the_exported_agent_give(name, opponents, threads):
    rules = war_env.Rules(ranks=6, wars_to_win=1, max_turns=9)
    changes = {"rules": rules, "num_envs": 40, "limit_penalty": 0.25, "threads": threads}
    learner, reported, ends = new_module_learner(name, opponents=opponents, **changes), [], []
    learner.set_opponents(
        learner.collector.opponents, None, lambda *outcome: reported.append(outcome)
    )
    collector, agent = learner.collector, war_env.make_agent(learner.snapshot())
    collector.reset(lambda: 7)

    env = WarVecEnv(40, opponents if opponents == "self" else opponents.split(","), rules)
    env.seed(7)
    obs, state, dones = env.reset(), None, np.ones(40, bool)
    for _ in range(3):  # so that games and states go on from one rollout to the next
        rollout = collector.collect(learner.ppo.rng, None)
        for turn, actions in enumerate(rollout.actions.T):
            np.testing.assert_array_equal(rollout.obs[:, turn], obs)
            probs = softmax(collector.logits[:, turn])
            np.testing.assert_allclose(probs, agent.probabilities(obs, state, dones), atol=1e-5)
            _, state = agent.predict(obs, state, dones)
            obs, rewards, dones, infos = env.step(actions)
            for row in np.flatnonzero(dones):
                info = infos[row]
                rewards[row] -= 0.25 * (info["at_limit"] and info["result"] > 0)
                ends.append((info["opponent_index"], info["result"], info["episode"]["l"]))
                assert rollout.outcomes[row, turn, 3] == info["at_limit"]
            np.testing.assert_allclose(rollout.rewards[:, turn], rewards, atol=1e-6)
            np.testing.assert_array_equal(rollout.dones[:, turn], dones)
    assert len(ends) >= 80
    assert sorted(reported) == ([] if opponents == "self" else sorted(ends))


def test_a_module_whose_sums_overflow_stops_the_run():
    learner = new_module_learner("Plain")
    learner.model.weights.fill_(1e30)
    with pytest.raises(war_env.InputError, match="diverged within 0 steps"):
        taught(learner, 1)
