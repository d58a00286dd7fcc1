"""Modules as users write them for `muon-ppo`: sound ones, and then faulty ones."""

import torch
from torch import nn
from torch.distributions import Categorical


def named(name):
    return f"{__file__}:{name}"


class Plain(nn.Module):
    def __init__(self, size, actions):
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(size, 32), nn.ReLU())
        self.policy, self.value = nn.Linear(32, actions), nn.Linear(32, 1)
        self.encode = lambda obs: self.trunk(obs)  # which a deep copy would share

    def forward(self, obs):
        return self.heads(self.encode(obs))

    def heads(self, features):
        return self.policy(features), self.value(features)


class Recurrent(Plain):
    """Its state is a pair, with the games on the second axis and a start that is learnt."""

    def __init__(self, size, actions):
        super().__init__(size, actions)
        self.lstm, self.start = nn.LSTM(32, 32), nn.Parameter(torch.randn(32))

    def initial_state(self, n):
        return self.start.expand(1, n, -1), torch.ones(1, n, 32)

    def forward(self, obs, state):
        features, state = self.lstm(self.trunk(obs)[None], state)
        return *self.heads(features[0]), state


class Elaborate(Plain):
    """With dropout, running statistics, a frozen layer, unused ones, and a mask of -inf."""

    def __init__(self, size, actions):
        super().__init__(size, actions)
        self.trunk.extend([nn.BatchNorm1d(32), nn.Dropout(0.3)])
        self.trunk.append(nn.Linear(32, 32).requires_grad_(False))
        self.table, self.unused = nn.Embedding(13, 8), nn.Conv1d(8, 8, 2)

    def forward(self, obs):
        logits, value = super().forward(obs)
        return logits.masked_fill(torch.arange(3) == 2, -torch.inf), value[:, 0]


class LogSoftmax(Plain):
    def heads(self, features):
        return self.policy(features).log_softmax(1), self.value(features)


class Distribution(Plain):
    def heads(self, features):
        return Categorical(self.policy(features).softmax(1)), self.value(features)


class Hooks:
    """All three hooks, for either kind of module. Their own layers have 23 and 29 units."""

    def __init__(self, size, actions, pull=0.1):
        super().__init__(size, actions)
        self.pull = pull
        self.seer = nn.Sequential(nn.Linear(2 * size + 208, 23), nn.ReLU(), nn.Linear(23, 1))
        self.guess = nn.Linear(32, 29)
        self.magnet = nn.Parameter(torch.zeros(actions), requires_grad=False)
        self.register_buffer("steps", torch.tensor(0))
        self.register_buffer("updates", torch.tensor(0))

    def critic(self, obs, full_state):
        return self.seer(full_state)

    def loss(self, batch):
        theirs = batch.full_state[:, batch.obs.shape[1] :][:, :29]
        error = (self.guess(self.trunk(batch.obs)) - theirs).square().mean()
        batch.log("pull", self.pull)
        batch.log("train/guess", error)
        return batch.ppo_loss + error + self.pull * (batch.logits - self.magnet).square().mean()

    def after_update(self, steps):
        self.magnet += torch.rand(3)  # which differs between ranks
        self.steps.fill_(steps)
        self.updates += 1


class Hooked(Hooks, Plain):
    def forward(self, obs):
        return super().forward(obs)[0]  # with a critic it needs no value


class HookedRecurrent(Hooks, Recurrent):
    pass


instance = Plain(135, 3)


class NoArguments(Plain):
    def __init__(self):
        super().__init__(135, 3)


class NoParameters(nn.Identity):
    pass


class NoValue(Plain):
    def forward(self, obs):
        return super().forward(obs)[0]


class NoState(Recurrent):
    def forward(self, obs):
        return self.heads(self.trunk(obs))


class TooWide(Plain):
    def __init__(self, size, actions):
        super().__init__(size, actions + 1)


class WrongInput(Plain):
    def __init__(self, size, actions):
        super().__init__(size + 1, actions)


class NanLogits(Plain):
    def heads(self, features):
        return self.policy(features) * torch.nan, self.value(features)


class NanValue(Plain):
    def heads(self, features):
        return self.policy(features), self.value(features) / 0


class NanGradient(Plain):
    def heads(self, features):
        return super().heads((features * 0).sqrt())


class Detached(Plain):
    def heads(self, features):
        return self.policy(features).detach(), self.value(features)


class InPlace(Plain):
    def forward(self, obs):
        return super().forward(obs.mul_(2))


class Noisy(Plain):
    def heads(self, features):
        return super().heads(features + torch.randn_like(features))


def ending_in(last):
    """A class whose policy head is followed by `last(module, logits)`."""

    class Ending(Plain):
        def heads(self, features):
            return last(self, self.policy(features)), self.value(features)

    return Ending


Softmax = ending_in(lambda _, logits: logits.softmax(1))
SoftmaxByHand = ending_in(lambda _, logits: logits.exp() / logits.exp().sum(1, keepdim=True))
SoftmaxSmoothed = ending_in(lambda _, logits: logits.softmax(1) * 0.9 + 0.01)
SoftmaxInPlay = ending_in(lambda net, logits: logits if net.training else logits.softmax(1))
SoftmaxTwice = ending_in(lambda _, logits: Categorical(logits=logits.softmax(1)))
SoftmaxMasked = ending_in(lambda _, x: x.softmax(1).masked_fill(torch.arange(3) == 2, -1e8))
Sigmoid = ending_in(lambda _, logits: logits.sigmoid())
Tanh = ending_in(lambda _, logits: logits.tanh())
AcrossGames = ending_in(lambda _, logits: logits.log_softmax(0))
Actions = ending_in(lambda _, logits: logits.argmax(1))


class CleanRL(Plain):
    def forward(self, obs):
        logits, value = super().forward(obs)
        policy = Categorical(logits=logits)
        action = policy.sample()
        return action, policy.log_prob(action), policy.entropy(), value


class Named(Plain):
    def forward(self, obs):
        return dict(zip(("logits", "value"), super().forward(obs), strict=True))


class Unsaved(Plain):
    def __init__(self, size, actions):
        super().__init__(size, actions)
        self.register_buffer("projection", torch.randn(32, 32), persistent=False)

    def heads(self, features):
        return super().heads(features @ self.projection)
