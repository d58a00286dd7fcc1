"""The errors that a user can cause, and the one rule by which every layer reads a value.

A value is taken if it means exactly one thing, whatever type carries it: `1e3`, "1e3" and NumPy's
1000 are all 1000, while 1.5 and True are not whole numbers. Use what a reader returns.
"""

import contextlib
import functools
import importlib.util
import math
import numbers
import re
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from typing import Any

MAX_COUNT = 10**15  # exact as a float, and far from overflowing 64 bits

_TOO_LONG = 10**1000  # even for a seed: Python refuses to print much longer numbers
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})*,000")  # 128,256 could be a list
_BRACKETED = re.compile(r"\s*(?:\[(.*)\]|\((.*)\))\s*", re.DOTALL)


class InputError(ValueError):
    """Bad input. Its message names the cause, and nothing has changed."""


class GameOverError(InputError, RuntimeError):
    """A move in a game that has ended."""


class AgentError(InputError, RuntimeError):
    """An agent raised, or chose something that is not an action."""

    agent: str | None = None  # the name of the agent to blame, where a match knows it


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


@contextlib.contextmanager
def refused_as(words: str, kind: type[Exception] = Exception) -> Iterator[None]:
    """Put `words` before an error's own. A damaged file can raise nearly any kind, the default."""
    try:
        yield
    except kind as error:
        raise InputError(f"{words}: {error}") from error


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
    number = _exact(as_python(value))
    if number is not None:
        if not -_TOO_LONG < number < _TOO_LONG:
            raise InputError(f"{name} has too many digits")
        if low <= number == int(number) and (high is None or number <= high):
            return int(number)
    raise InputError(f"{name} must be a whole number {_span(low, high)}, not {value!r}")


def count_of(name: str, value: object, low: int = 1, high: int | None = None) -> int:
    """A whole number that is counted with, so that it has a limit even without `high`."""
    number = whole_number(name, value, low, high)
    if number > MAX_COUNT:
        raise InputError(f"{name} must be at most {MAX_COUNT:,}, not {value!r}")
    return number


def real_number(name: str, value: object, low: float, high: float | None = None) -> float:
    """Return `value` as a finite float from `low` to `high`, or refuse it."""
    plain = as_python(value)
    number: float = math.nan if isinstance(plain, bool) else _read(float, plain, math.nan)
    if math.isfinite(number) and low <= number and (high is None or number <= high):
        return number
    raise InputError(f"{name} must be a number {_span(low, high)}, not {value!r}")


def true_or_false(name: str, value: object) -> bool:
    """Also takes 1 and 0, and words such as "false", "yes" and "off"."""
    truth: bool | None = value if isinstance(value, bool) else _read(bool, as_python(value))
    if truth is None:
        raise InputError(f"{name} must be true or false, not {value!r}")
    return truth


def is_none(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in ("none", "null"))


def items_of(value: object) -> Sequence[Any]:
    """The items of a sequence, an array, or text like `64,64` or `[64, 64]`; or a lone value."""
    value = as_python(value)
    if not isinstance(value, str):
        return value if isinstance(value, Sequence) and not isinstance(value, bytes) else [value]
    if bracketed := _BRACKETED.fullmatch(value):
        inside = (bracketed[1] or bracketed[2] or "").strip().removesuffix(",")
        return [word.strip().strip("'\"") for word in inside.split(",") if inside]
    return [word.strip() for word in value.split(",")]


def weights_of(weights: object, count: int) -> list[float]:
    """This many numbers to draw in proportion to. None makes them equal."""
    given = [1] * count if weights is None else items_of(weights)
    found = [real_number("each of the weights", weight, 0) for weight in given]
    if len(found) != count or not 0 < sum(found) < math.inf:
        raise InputError(f"weights must be {count} numbers of 0 or more, not all 0; got {weights}")
    return found


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` if it is among `choices`, or refuse it."""
    if isinstance(value, str) and value in choices:
        return str(value)
    raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def as_python(value: object) -> object:
    """An array, a tensor or one of their items as Python's own lists and numbers."""
    return value.tolist() if hasattr(value, "tolist") and not isinstance(value, type) else value


def _exact(value: object) -> int | Decimal | None:
    """The number as it was written. Text never passes through a float, which rounds a long seed."""
    if isinstance(value, numbers.Integral):
        return None if isinstance(value, bool) else int(value)
    if isinstance(value, float) and float(f"{value:.15g}") != value:  # it may have been rounded
        return None
    if isinstance(value, str) and _THOUSANDS.fullmatch(value):
        value = value.replace(",", "")
    number: Decimal | None = _read(Decimal, value)
    return number


def _read(kind: type, value: object, otherwise: object = None) -> Any:
    try:
        return _adapter(kind).validate_python(value)
    except ValueError:
        return otherwise


@functools.cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter  # slow to import, and ints and bools need none of it

    return TypeAdapter(kind)


def _span(low: float, high: float | None) -> str:
    return f"of {low} or more" if high is None else f"from {low} to {high}"
