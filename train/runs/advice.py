"""What to tell a user whose run diverged."""

import contextlib
from collections.abc import Iterator

from war_env.errors import InputError
from war_env.train.learners.base import DivergedError
from war_env.train.settings import Settings

# Numbers that scale no gradient and no step, however large they are.
_HARMLESS = ("checkpoint_", "sparring_", "self_share", "learn_share", "average_", "exploration_")
_FAR = 10  # times a default


@contextlib.contextmanager
def divergence_explained(settings: Settings) -> Iterator[None]:
    """Name the settings that were raised, the furthest above its default first."""
    try:
        yield
    except DivergedError as error:
        values = vars(settings)
        times = {
            name: values[name] / (default or 1)
            for name, default in settings.differences().items()
            if isinstance(default, float) and values[name] > default
            if not name.startswith(_HARMLESS)
        }
        raised = sorted(times, key=times.__getitem__, reverse=True)
        suspects = [name for name in raised if times[name] >= _FAR] or raised
        listed = " or ".join(f"{name}={values[name]:g}" for name in suspects)
        advice = "no setting is above its default, so try another seed or a lower learning_rate"
        raise InputError(f"{error}: {f'lower {listed}' if listed else advice}") from error
