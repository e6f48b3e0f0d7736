"""All settings that affect a result, as one immutable value that round-trips through JSON."""

import json
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from robustkm.errors import InputError
from robustkm.settings.declarations import Flag, declare_setting, get_type_adapter, parse_typed_json
from robustkm.settings.method import MethodSettings
from robustkm.settings.preparation import Preparation
from robustkm.settings.previous import Previous
from robustkm.settings.reading import ReadOptions

__all__ = ["MethodSettings", "Preparation", "ReadOptions", "Settings"]

SETTINGS_VERSION = 3  # The version of the settings file format.
INVALID_SETTINGS_MESSAGE = (
    "These settings cannot be used: {}. The Export page offers a complete settings file to start from."
)


@dataclass(frozen=True)
class Settings(MethodSettings):
    """The settings of a run: the method, reading and preparation options, and display names."""

    reading: ReadOptions = field(default_factory=ReadOptions)
    preparation: Preparation = field(default_factory=Preparation)
    # The previous result from which to warm-start.
    previous: Previous | None = declare_setting(None, this_file_only=True)
    group_names: tuple[str, ...] = ()  # User-defined names by cluster index; "" selects the suggested name.
    column_names: dict[str, str] = field(default_factory=dict)  # Shorter display names.
    summarise_outliers: bool = declare_setting(
        True, Flag("--summary-without-outliers", "leave outlier rows out of the group table", const=False)
    )

    @property
    def method(self) -> MethodSettings:
        """The `MethodSettings` fields of these settings."""
        return MethodSettings(**{f.name: getattr(self, f.name) for f in fields(MethodSettings)})

    def to_json(self) -> str:
        """Serialise the settings, with the format version."""
        settings_class: type = type(self)
        document = get_type_adapter(settings_class).dump_python(self, mode="json")
        return json.dumps({"version": SETTINGS_VERSION, **document}, indent=2, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Parse the output of `to_json`, or raise `InputError`.

        This applies no migration. Use `robustkm.persistence.parse_settings` for anything that was stored.
        """
        try:
            document = json.loads(text)
            if not isinstance(document, dict) or document.pop("version", None) != SETTINGS_VERSION:
                raise ValueError(f"they must be a JSON object of version {SETTINGS_VERSION}")
            return parse_typed_json(cls, json.dumps(document))
        except ValueError as error:
            raise InputError(INVALID_SETTINGS_MESSAGE.format(error)) from error

    def apply_changes(self, **changes: Any) -> Self:
        """Return a copy with `changes` applied.

        A change that affects the fit, other than to `keep_rows` or `exclude_rows`, clears the warm start.
        """
        updated = replace(self, **changes)
        without_override_changes = replace(updated, keep_rows=self.keep_rows, exclude_rows=self.exclude_rows)
        cold_start = replace(updated, previous=None, number_by_size=False)
        return updated if without_override_changes.reset_display_fields() == self.reset_display_fields() else cold_start

    def reset_display_fields(self) -> Self:
        """Return a copy with defaults for the fields that only affect how a result is displayed."""
        return replace(self, group_names=(), column_names={}, summarise_outliers=True)

    def compute_fit_key(self) -> str:
        """Return a key that is equal for settings that give the same fit of the same table."""
        return self.reset_display_fields().to_json()
