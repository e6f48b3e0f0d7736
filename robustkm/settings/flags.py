"""Conversion between a setting's value and a flag's argument, according to the field's type.

- `tuple[X, ...]`: one line of CSV, so that a name can contain a comma: A,"B, kg"
- `tuple[str, X]`: NAME=VALUE
- a dict, or a tuple of tuples: the flag is repeated for each entry
- None: "none", unless None is the default
"""

import csv
import math
import re
from contextlib import suppress
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from robustkm.settings.declarations import Flag, SettingDeclaration

_TYPE_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number"}


def parse_flag_value(declaration: SettingDeclaration, flag: Flag, text: str, previous_value: Any = None) -> Any:
    """Return the value that `flag` sets, given its argument `text`.

    A repeated flag extends the tuple or dict in `previous_value`. Raise `ValueError` with a description of the expected
    input, such as "a whole number".
    """
    if flag.const is not None:
        return flag.const
    value_types = _get_argument_types(declaration)
    origin, type_args = get_origin(value_types[0]), get_args(value_types[0])
    if origin is dict:
        return (previous_value or {}) | dict([_parse_pair(type_args[1], text)])
    if origin is not tuple or type_args[-1] is not ... or (text == "none" and NoneType in value_types):
        return _parse_union(value_types, text)
    if get_origin(type_args[0]) is tuple:
        return (*(previous_value or ()), _parse_value(type_args[0], text))
    return tuple(dict.fromkeys((*(previous_value or ()), *_parse_value(value_types[0], text))))


def format_flag_arguments(declaration: SettingDeclaration, value: Any) -> list[str] | None:
    """Return the arguments that set `declaration` to `value`, or None if no flag can."""
    for flag in declaration.flags:
        if flag.const is not None and flag.const == value:
            return [flag.name]
    entries = list(value.items()) if isinstance(value, dict) else [value]
    value_type = _get_argument_types(declaration)[0]
    if isinstance(value, dict):
        value_type = tuple[str, Any]
    elif isinstance(value, tuple) and value and isinstance(value[0], tuple):
        entries, value_type = list(value), get_args(value_type)[0]
    texts = [_format_value(value_type, entry) for entry in entries]
    for flag in declaration.flags:
        with suppress(ValueError):
            parsed_value = None
            for text in texts:
                parsed_value = parse_flag_value(declaration, flag, text, parsed_value)
            if parsed_value == value and all(text.isprintable() for text in texts):
                return [*_build_flag_arguments(flag.name, text) for text in texts]
    return None


def list_flag_choices(declaration: SettingDeclaration) -> list[str]:
    """Return the literal arguments that the setting's type allows, such as those of a Literal."""
    return [*_get_literal_values(value_type) for value_type in _get_argument_types(declaration)]


def format_flag_help(declaration: SettingDeclaration, flag: Flag) -> str:
    """Return the help of `flag`, with the default value if there is one to show."""
    if flag.const is not None or declaration.default in (None, (), {}):
        return flag.help
    return f"{flag.help} (default: {_format_value(declaration.value_type, declaration.default)})"


def number(text: str) -> float:
    """Parse `text` as a finite float.

    argparse prints this function's name in its error: "invalid number value".
    """
    if not math.isfinite(value := float(text)):
        raise ValueError(f"text must be a finite number, got {text!r}")
    return value


def _get_argument_types(declaration: SettingDeclaration) -> list[Any]:
    """Return the types that an argument may have.

    None is omitted when it is the default, so that a sheet can be called "none".
    """
    return [
        member
        for member in _get_union_members(declaration.value_type)
        if member is not NoneType or declaration.default is not None
    ]


def _get_union_members(value_type: Any) -> tuple[Any, ...]:
    return get_args(value_type) if isinstance(value_type, UnionType) else (value_type,)


def _get_literal_values(value_type: Any) -> dict[str, Any]:
    if get_origin(value_type) is Literal:
        return {str(value): value for value in get_args(value_type)}
    return {"none": None} if value_type is NoneType else {}


def _parse_union(value_types: Any, text: str) -> Any:
    literals = {**_get_literal_values(value_type) for value_type in value_types}
    if text in literals:
        return literals[text]
    expected = []
    for value_type in (value_type for value_type in value_types if not _get_literal_values(value_type)):
        try:
            return _parse_value(value_type, text)
        except ValueError as error:
            expected.append(str(error))
    raise ValueError(" or ".join([*expected, *literals]))


def _parse_value(value_type: Any, text: str) -> Any:
    if value_type is str:
        return text
    if value_type in _TYPE_DESCRIPTIONS:
        with suppress(ValueError, KeyError):
            if value_type is bool:
                return {"true": True, "false": False}[text.lower()]
            return int(text) if value_type is int else number(text)
        raise ValueError(_TYPE_DESCRIPTIONS[value_type])
    if get_origin(value_type) is dict:  # The names may contain "=".
        pairs = (item.rpartition("=") for item in _parse_value(tuple[str, ...], text))
        return {name: _parse_value(get_args(value_type)[1], value) for name, _, value in pairs}
    if get_origin(value_type) is not tuple:
        return _parse_union(_get_union_members(value_type), text)
    type_args = get_args(value_type)
    if _is_pair_type(value_type):
        return _parse_pair(type_args[1], text)
    try:
        items = next(csv.reader([text], skipinitialspace=True))
    except csv.Error as error:
        raise ValueError("values with commas between them") from error
    if type_args[-1] is ...:
        type_args = type_args[:1] * len(items)
    if len(items) != len(type_args):
        raise ValueError(f"{len(type_args)} values with commas between them")
    return tuple(map(_parse_value, type_args, items, strict=True))


def _parse_pair(value_type: Any, text: str) -> tuple[str, Any]:
    if "=" not in text:
        raise ValueError("NAME=VALUE")
    name, value = text.split("=", 1)
    return name, _parse_value(value_type, value)


def _is_pair_type(value_type: Any) -> bool:
    return len(type_args := get_args(value_type)) == 2 and type_args[0] is str and type_args[1] is not ...


def _format_value(value_type: Any, value: Any) -> str:
    if isinstance(value, dict):
        value = tuple(f"{name}={_format_value(Any, item)}" for name, item in value.items())
    if not isinstance(value, tuple):
        text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
        return text.lower() if value is None or isinstance(value, bool) else text
    if _is_pair_type(value_type):
        return f"{value[0]}={_format_value(get_args(value_type)[1], value[1])}"
    return ",".join(_quote_csv_cell(_format_value(Any, item)) for item in value)


def _quote_csv_cell(text: str) -> str:
    is_plain = text and text == text.strip() and not re.search(r'[,"\r\n]', text)
    return text if is_plain else '"' + text.replace('"', '""') + '"'


def _build_flag_arguments(name: str, text: str) -> list[str]:
    return [f"{name}={text}"] if text.startswith("-") else [name, text]
