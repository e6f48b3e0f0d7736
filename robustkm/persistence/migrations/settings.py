"""Migration of settings, in a settings file or in a saved model, to the current format with the same results.

The JSON is not yet validated, so a value of the wrong type is passed through for validation to report.
"""

from typing import Any

from robustkm.settings import SETTINGS_VERSION


def migrate_settings(document: dict[str, Any]) -> dict[str, Any]:
    """Return the settings file `document` in the current format, or raise ValueError if its version is unknown.

    A missing field takes the default of the file's version. A file without a version is version 1.
    """
    version = document.get("version", 1)
    if version not in (1, 2, SETTINGS_VERSION):
        raise ValueError(f"this release reads up to version {SETTINGS_VERSION}, and they are {version!r}")
    if version == 1:
        document = add_version_1_defaults(document)
    if version in (1, 2):
        document = {"shapes": "learned", "n_init": 10} | document
    if document.get("init") in ("rows", "centres"):
        document = {"number_by_size": bool(document.get("group_names"))} | document
    return migrate_nested_options(document, version) | {"version": SETTINGS_VERSION}


def add_version_1_defaults(document: dict[str, Any]) -> dict[str, Any]:
    """Return `document` with the defaults of version 1: three spherical clusters and no log transforms."""
    preparation = document.get("preparation", {})
    if isinstance(preparation, dict):
        preparation = {"logged": []} | preparation
    return {"k": 3, "shapes": "round"} | document | {"preparation": preparation}


def migrate_nested_options(document: dict[str, Any], version: int) -> dict[str, Any]:
    """Return `document`, saved in format `version`, with its "reading" and "preparation" migrated."""
    if isinstance(reading := document.get("reading"), dict):
        document = document | {"reading": _migrate_read_options(reading, version)}
    if isinstance(preparation := document.get("preparation"), dict) and preparation.get("missing") == "fill":
        document = document | {"preparation": preparation | {"missing": "auto"}}  # "fill" was a synonym
    return document


def _migrate_read_options(reading: dict[str, Any], version: int) -> dict[str, Any]:
    """Return `reading` with the `survey_rules` and `former_figures` that were in effect when it was saved."""
    # A complete version 3 file without "scores" was saved before scores were stored.
    if "scores" not in reading and (version in (1, 2) or {"answer_orders", "score_answers"} <= reading.keys()):
        reading = {"survey_rules": 2} | reading
    if reading.get("per") and not reading.keys() & {"date", "order", "spend", "former_figures"}:
        reading = reading | {"former_figures": True}
    return reading
