"""Metadata of registered methods, read by the sidebar, the command line and the tests."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from robustkm.errors import InputError

OptionValue = bool | int | float | str


@dataclass(frozen=True)
class MethodParameter:
    """One option of a method: a boolean, a choice or a bounded number, as `default`'s type says."""

    name: str
    label: str
    default: OptionValue
    help: str
    low: float = 0
    high: float = math.inf
    step: float | None = None
    choices: tuple[str, ...] = ()

    def validate_value(self, value: object) -> OptionValue:
        """Return `value` as the type of `default`, or raise `InputError` if it is invalid."""
        if isinstance(self.default, bool):
            if isinstance(value, bool):
                return value
            expected = "true or false"
        elif isinstance(self.default, str):
            if value in self.choices:
                return str(value)
            expected = f"one of {', '.join(self.choices)}"
        else:
            requires_integer = isinstance(self.default, int)
            number = float(value) if isinstance(value, Real) else math.nan
            if self.low <= number <= self.high and (number.is_integer() or not requires_integer):
                return int(number) if requires_integer else number
            expected = f"a {'whole ' if requires_integer else ''}number from {self.low:g} to {self.high:g}"
        raise InputError(f"The option {self.name} is {value!r}. Make it {expected}.")


@dataclass(frozen=True, kw_only=True)
class Method:
    """The metadata common to every registry entry."""

    key: str
    title: str
    use_when: str  # one non-technical sentence
    source: str
    reconstruction: str = ""  # the details that this project supplies where the source gives only an outline
    params: tuple[MethodParameter, ...] = ()
    is_basic: bool = False  # listed in the basic sidebar rather than under "More methods"

    def resolve_options(self, overrides: Mapping[str, object]) -> dict[str, Any]:
        """Return the default options updated with the validated `overrides`."""
        known_names = [param.name for param in self.params]
        if unknown_names := [name for name in overrides if name not in known_names]:
            hint = f"Its options are: {', '.join(known_names)}." if known_names else "It takes none."
            raise InputError(f"{self.title} has no option {unknown_names[0]!r}. {hint}")
        return {p.name: p.validate_value(overrides.get(p.name, p.default)) for p in self.params}


def get_registered_method[M](registry: Mapping[str, M], key: str, kind: str) -> M:
    """Return `registry[key]`, or raise an `InputError` that lists the valid keys for this `kind`."""
    if key not in registry:
        raise InputError(f"There is no {kind} {key!r}. Choose one of: {', '.join(registry)}.")
    return registry[key]
