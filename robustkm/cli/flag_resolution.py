"""The effects of flags beyond setting their own field. A flag overrides a settings file."""

from argparse import Namespace
from dataclasses import replace

from robustkm.algorithms import ALGORITHMS, resolve_algorithm
from robustkm.algorithms.algorithm import Algorithm
from robustkm.analysis.run import Run
from robustkm.data.table import Table
from robustkm.detectors import DETECTORS
from robustkm.distances import DISTANCES
from robustkm.errors import InputError
from robustkm.features import Features
from robustkm.initialisers import INITIALISERS
from robustkm.profiling.roles import find_categorical_columns
from robustkm.registry import get_registered_method
from robustkm.settings import Settings
from robustkm.settings.declarations import collect_declarations
from robustkm.utils.text import format_list
from robustkm.views.export.reproduce import describe_row_overrides

_ENABLING_SETTINGS = {
    "column_weights": ("column_weighting", "manual"),
    "start_rows": ("init", "rows"),
    "start_centres": ("init", "centres"),
}


def check_method_keys(arguments: Namespace) -> None:
    """Reject an unknown method key before the file is read, even if the algorithm ignores it."""
    for path, registry, kind in (
        ("algorithm", ALGORITHMS, "algorithm"),
        ("outlier", DETECTORS, "outlier method"),
        ("init", INITIALISERS, "start"),
        ("distance", DISTANCES, "distance"),
    ):
        if (key := arguments.setting_values.get(path)) is not None:
            get_registered_method(dict.fromkeys(registry), key, kind)


def expand_categorical_all(settings: Settings, table: Table) -> Settings:
    """Return `settings` with `--categorical all` expanded, unless a column is called "all"."""
    preparation = settings.preparation
    if preparation.categorical != ("all",) or "all" in table.frame:
        return settings
    if not (columns := preparation.columns or find_categorical_columns(table)):
        raise InputError(
            "No column has few enough different values to be a category. "
            "Leave out --categorical all, or name the columns with --columns."
        )
    return replace(settings, preparation=replace(preparation, columns=columns, categorical=columns))


def merge_method_options(
    arguments: Namespace, base_settings: Settings, settings: Settings, features: Features
) -> Settings:
    """Return `settings` with the option flags and `--threshold` merged over `base_settings`."""
    algorithm = resolve_algorithm(features, settings.algorithm)
    flag_options = {
        method_field: arguments.setting_values.get(f"{method_field}_options", {})
        for method_field in ("algorithm", "outlier")
    }
    if arguments.threshold is not None:
        threshold_owner = "algorithm" if _has_threshold_option(algorithm) else "outlier"
        flag_options[threshold_owner] = flag_options[threshold_owner] | {"threshold": arguments.threshold}
    if flag_options["algorithm"] and "algorithm" not in arguments.setting_values:
        settings = replace(settings, algorithm=algorithm.key)
    for method_field, options in flag_options.items():
        # The options of one method do not apply to another.
        is_same_method = getattr(settings, method_field) == getattr(base_settings, method_field)
        base_options = getattr(base_settings, f"{method_field}_options") if is_same_method else {}
        settings = replace(settings, **{f"{method_field}_options": base_options | options})
    return settings


def collect_settings_notes(arguments: Namespace, run: Run) -> list[str]:
    """Return notes on flags that had no effect, and on settings that refer to one file's rows."""
    settings, notes = run.settings, []
    if unused_flags := _find_unused_flags(arguments, run.algorithm):
        notes.append(f"{run.algorithm.title} does not use {format_list(unused_flags, 'or')}.")
    elif settings.outlier is None and settings.outlier_options:
        notes.append("With no outlier method, its threshold and options have no effect.")
    for field in ("categorical", "logged"):
        column_names = getattr(settings.preparation, field) or ()
        unused_columns = [name for name in column_names if name not in run.features.names]
        if unused_columns and (flag := arguments.flags.get(f"preparation.{field}")):
            notes.append(f"{flag} has no effect on {format_list(unused_columns)}: not grouped by.")
    for field, (enabling_field, value) in _ENABLING_SETTINGS.items():
        if getattr(settings, field) and getattr(settings, enabling_field) != value:
            notes.append(f'The setting "{field}" has no effect without "{enabling_field}": "{value}".')
    return notes + describe_row_overrides(settings)


def _find_unused_flags(arguments: Namespace, algorithm: Algorithm) -> list[str]:
    active_controls, declarations = {"", *algorithm.controls}, collect_declarations(Settings)
    unused = [flag for path, flag in arguments.flags.items() if declarations[path].control not in active_controls]
    takes_threshold = _has_threshold_option(algorithm) or "outlier" in active_controls
    return unused + (["--threshold"] if arguments.threshold is not None and not takes_threshold else [])


def _has_threshold_option(algorithm: Algorithm) -> bool:
    return any(param.name == "threshold" for param in algorithm.params)
