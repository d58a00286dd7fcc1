"""The errors that a user can cause, and the checks shared by every layer."""

import importlib.util
import numbers
from collections.abc import Collection


class InputError(ValueError):
    """Bad input. Its message names the cause, and nothing has changed."""


class GameOverError(InputError, RuntimeError):
    """A move in a game that has ended."""


class AgentError(InputError, RuntimeError):
    """An agent raised, or chose something that is not an action."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def require_extra(extra: str, *modules: str) -> None:
    """Say in one line what to install if one of `modules` is absent."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise MissingExtraError(
                f"{module} is not installed: add the extra war-env[{extra}], "
                f'with pip install ".[{extra}]" in the war-env checkout',
                name=module,
            )


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    """Return `value` as an int from `low` to `high`, or refuse it."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        number = int(value)
        if low <= number and (high is None or number <= high):
            return number
    span = f"of {low} or more" if high is None else f"from {low} to {high}"
    raise InputError(f"{name} must be a whole number {span}, not {value!r}")


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` if it is among `choices`, or refuse it."""
    if isinstance(value, str) and value in choices:
        return str(value)
    raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
