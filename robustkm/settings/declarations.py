"""Declaration of settings. Flags, saved models, links and snippets derive from the fields."""

from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cache
from operator import attrgetter
from typing import Any

lazy from pydantic import TypeAdapter, ValidationError  # Slow to import, and `--help` does not need it.

# A plain dict that pydantic reads only when settings are loaded, so that `--help` need not import pydantic.
STRICT_CONFIG = {"extra": "forbid", "allow_inf_nan": False}


@dataclass(frozen=True)
class Flag:
    """A command-line flag. `settings.flags` parses its argument according to the field's type."""

    name: str
    help: str
    metavar: str = ""  # Empty for a switch, and for a Literal, whose values are shown instead.
    const: Any = None  # If not None, the flag is a switch: it takes no argument and sets the field to this value.


def declare_setting(default: Any, *flags: Flag, control: str = "", this_file_only: bool = False) -> Any:
    """Return a dataclass field with the metadata of a setting.

    `control` names the entry of `Algorithm.controls` without which the setting has no effect. `this_file_only` marks a
    setting that refers to rows or lines, and so does not apply to another file.
    """
    metadata = {"flags": flags, "control": control, "this_file_only": this_file_only}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, eq=False)
class SettingDeclaration:
    """The path, type, default and metadata of one settings field."""

    path: str  # Dotted path from the outermost dataclass, such as "reading.sheet".
    value_type: Any
    default: Any
    flags: tuple[Flag, ...] = ()
    control: str = ""
    this_file_only: bool = False

    def get_value(self, settings: Any) -> Any:
        """Return the value of this field in `settings`."""
        return attrgetter(self.path)(settings)


def collect_declarations(settings_class: Any, prefix: str = "") -> dict[str, SettingDeclaration]:
    """Return the settings of `settings_class` and its nested dataclasses, keyed by path."""
    declarations: dict[str, SettingDeclaration] = {}
    defaults = settings_class()
    for dataclass_field in fields(settings_class):
        path, default = prefix + dataclass_field.name, getattr(defaults, dataclass_field.name)
        if is_dataclass(default):
            declarations |= collect_declarations(type(default), f"{path}.")
        else:
            declarations[path] = SettingDeclaration(path, dataclass_field.type, default, **dataclass_field.metadata)
    return declarations


def find_non_default_values(settings: Any) -> dict[SettingDeclaration, Any]:
    """Return the values of `settings` that differ from their defaults."""
    declarations = collect_declarations(type(settings)).values()
    return {
        declaration: declaration.get_value(settings)
        for declaration in declarations
        if declaration.get_value(settings) != declaration.default
    }


def replace_by_path(settings: Any, values: dict[str, Any]) -> Any:
    """Return a copy of `settings` with `values`, which are keyed by dotted path."""
    for path, value in values.items():
        name, _, nested_path = path.partition(".")
        field_value = replace_by_path(getattr(settings, name), {nested_path: value}) if nested_path else value
        settings = replace(settings, **{name: field_value})
    return settings


def reset_file_specific_settings[T](settings: T) -> T:
    """Return a copy with defaults for the settings that refer to one file's rows or lines."""
    return replace_by_path(
        settings,
        {
            declaration.path: declaration.default
            for declaration in find_non_default_values(settings)
            if declaration.this_file_only
        },
    )


@cache
def get_type_adapter(value_type: Any) -> Any:
    """Return the pydantic `TypeAdapter` for `value_type`."""
    return TypeAdapter(value_type)


def parse_typed_json(value_type: Any, text: str | bytes) -> Any:
    """Parse and validate `text` as `value_type`.

    Raise `ValueError` with the first validation error and the path of its field.
    """
    try:
        return get_type_adapter(value_type).validate_json(text)
    except ValidationError as error:
        first_error = error.errors()[0]
        location, message = ".".join(map(str, first_error["loc"])), first_error["msg"]
        raise ValueError(f"{location}: {message}" if location else message) from error
