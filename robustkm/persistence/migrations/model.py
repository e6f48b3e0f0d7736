"""Migration of a saved model to the current format, with the same labels and flags."""

import math
import re
from typing import Any

from robustkm.persistence.migrations.settings import add_version_1_defaults, migrate_nested_options
from robustkm.preprocessing.build_features import MISSING_CATEGORY

MODEL_VERSION = 4  # the version that `schema` describes
_PLAIN_NUMBER_PATTERN = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d*[1-9])?")
_VERSION_1_READ_OPTIONS = (  # in the order in which version 1 hashed them
    *("separator", "decimal", "encoding", "header_row", "sheet", "missing_codes", "text_columns"),
    *("score_answers", "skip_lines", "keep_lines", "last_row", "unnamed_column"),
)


def migrate_model(document: dict[str, Any]) -> dict[str, Any]:
    """Return the model `document` in the current format.

    Raise ValueError if a key that must be converted is missing or has the wrong type.
    """
    version = document["version"] if document.get("version") in (1, 2, 3) else MODEL_VERSION
    try:
        document = _convert_version_1_document(document) if version == 1 else document
    except KeyError as error:
        raise ValueError(f"it has no {error}") from error
    except (TypeError, AttributeError) as error:
        raise ValueError("a part of it is of the wrong kind") from error
    if version < 3:
        document = document | {"gaps": "filled"}
    if version < 4:
        document = document | {"version": MODEL_VERSION}
        if isinstance(scorer := document.get("usual_rows"), dict):  # outlier scores are not divided by cluster
            document["usual_rows"] = {name: value for name, value in scorer.items() if name != "levels"}
    return document | {
        key: migrate_nested_options(document[key], version)
        for key in ("settings", "own_file")
        if isinstance(document.get(key), dict)
    }


def _convert_version_1_document(document: dict[str, Any]) -> dict[str, Any]:
    """Return the version 1 model `document` in the format of version 2."""
    method, reading, columns = {**document["settings"]}, {**document["reading"]}, document["columns"]
    lines = reading.pop("lines")
    training_file = lines and _migrate_training_file(reading, {**lines})
    column_types = _infer_column_types(columns, document["groups"], reading["score_answers"])
    legacy_options = {"read_as": column_types, "survey_rules": 1}
    reading |= legacy_options
    if training_file:
        training_file["reading"] |= legacy_options
    preparation = {
        "columns": [column["name"] for column in columns],
        "categorical": [column["name"] for column in columns if column["kind"] == "category"],
        "logged": [column["name"] for column in columns if column.get("log_shift") is not None],
        "missing": method.pop("missing"),
        "roles": method.pop("roles"),
    }
    nested_settings = {"reading": reading, "preparation": preparation}
    return {name: value for name, value in document.items() if name != "reading"} | {
        "version": 2,
        "settings": add_version_1_defaults(method | nested_settings),
        "own_file": training_file,
        "columns": [_migrate_column({**column}) for column in columns],
        "metric": document["metric"] | {"bad_value_cost": None, "degrees_of_freedom": None},
        "groups": [cluster | {"shape": None} for cluster in document["groups"]],
        "usual_rows": None,
    }


def _infer_column_types(columns: list[Any], clusters: list[Any], has_scored_answers: bool) -> dict[str, str]:
    """Return the type as which version 1 read each column.

    The types must be explicit, because the current reader also detects survey sentinels, multi-select columns and more.
    """
    column_types = {}
    for column in columns:
        name = column["name"]
        if column["kind"] == "number":
            shift, values = column["log_shift"], [cluster["centre"].get(name) for cluster in clusters]
            lowest, highest = (1, 5) if shift is None else (0, math.log10(5 + shift))
        else:
            texts = set(column["categories"]) - {MISSING_CATEGORY}
            if not all(map(_PLAIN_NUMBER_PATTERN.fullmatch, texts)):
                column_types[name] = "text"
                continue
            values, lowest, highest = list(map(float, texts)), 1, 5
        if not (has_scored_answers and all(lowest <= value <= highest for value in values)):
            # Not scored from Likert labels.
            column_types[name] = "number"
    return column_types


def _migrate_column(column: dict[str, Any]) -> dict[str, Any]:
    if column["kind"] == "number":
        shift = column.pop("log_shift")
        column["log"] = None if shift is None else {"shift": shift, "floor": 0.0}
    return column


def _migrate_training_file(reading: dict[str, Any], lines: dict[str, Any]) -> dict[str, Any]:
    """Return the `own_file` entry, with a salt that reproduces the version 1 digest.

    That digest covered the file's bytes followed by the Python repr of the read options.
    """
    digest = lines.pop("digest")
    options = reading | lines
    values = {name: tuple(value) if isinstance(value, list) else value for name, value in options.items()}
    salt = f"ReadOptions({', '.join(f'{name}={values[name]!a}' for name in _VERSION_1_READ_OPTIONS)})"
    return {"sha256": digest, "salt": salt, "reading": options}
