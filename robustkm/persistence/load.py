"""Loading of saved models and settings files, with error messages for invalid files."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from robustkm.errors import InputError
from robustkm.io.reader import FileSource
from robustkm.notes import Note
from robustkm.persistence.migrations.model import MODEL_VERSION, migrate_model
from robustkm.persistence.migrations.settings import migrate_settings
from robustkm.persistence.schema import MODEL_FORMAT, SavedModel
from robustkm.settings import INVALID_SETTINGS_MESSAGE, ReadOptions, Settings
from robustkm.settings.declarations import parse_typed_json, replace_by_path

MAX_JSON_BYTES = 32 * 1024**2


def load_model(source: FileSource) -> SavedModel:
    """Load a saved model from `source`, which is a path or the bytes of the file."""
    if not isinstance(source, bytes):
        return _load_from_path(Path(source), load_model)
    document = _parse_json_document(source)
    if document.get("format") != MODEL_FORMAT:
        kind = "holds settings, not" if {"k", "algorithm"} & document.keys() else "is not"
        text = f"This file {kind} a saved robustkm model. Save one from the Export page."
        raise InputError(Note(text, flags="Or use robustkm cluster --save-model."))
    return _parse_model(document)


def load_model_or_settings(source: FileSource) -> SavedModel | Settings:
    """Load a saved model or a settings file from `source`, which is a path or bytes."""
    if not isinstance(source, bytes):
        return _load_from_path(Path(source), load_model_or_settings)
    document = _parse_json_document(source)
    if document.get("format") == MODEL_FORMAT:
        return _parse_model(document)
    if document and not document.keys() & {"version", *vars(Settings())}:
        raise InputError(
            "This file is neither a saved robustkm model nor a settings file. The Export page offers both."
        )
    return parse_settings(json.dumps(document))


def parse_settings(text: str | bytes) -> Settings:
    """Parse the JSON of a settings file of any version, or raise `InputError`."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(INVALID_SETTINGS_MESSAGE.format(f"this is not JSON ({error})")) from error
    if not isinstance(document, dict):
        raise InputError(INVALID_SETTINGS_MESSAGE.format("they must be a JSON object"))
    try:
        document = migrate_settings(document)
    except ValueError as error:
        raise InputError(INVALID_SETTINGS_MESSAGE.format(error)) from error
    return Settings.from_json(json.dumps(document))


def restore_model_settings(model: SavedModel, columns: list[str], reading: ReadOptions) -> Settings:
    """Return the model's settings, adapted to a table with `columns` and the options `reading`."""
    roles = model.settings.preparation.roles
    present_roles = {name: role for name, role in roles.items() if name in columns}
    outcome = model.settings.preparation.outcome
    values = {"preparation.roles": present_roles, "preparation.outcome": outcome if outcome in columns else None}
    return replace_by_path(model.settings, {"reading": reading, **values})


def _load_from_path[T](path: Path, load: Callable[[bytes], T]) -> T:
    try:
        with path.open("rb") as file:
            return load(file.read(MAX_JSON_BYTES + 1))
    except OSError as error:
        raise InputError(f'"{path}" cannot be opened: {error.strerror}. Check the name and the folder.') from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _parse_json_document(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_JSON_BYTES:
        raise InputError("This file is too large to be a saved model or a settings file. Choose the .json file.")
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        line = f" (it breaks at line {error.lineno})" if hasattr(error, "lineno") else ""
        raise InputError(
            f"This file is damaged, or is not JSON{line}. Choose a model or a settings file that robustkm saved."
        ) from error
    return document if isinstance(document, dict) else {"": document}


def _parse_model(document: dict[str, Any]) -> SavedModel:
    """Migrate `document` to the current format version and validate it."""
    version = document.get("version")
    if isinstance(version, int | float) and version > MODEL_VERSION:
        raise InputError(
            f"This model is from a newer robustkm: its format is version {version}, and this "
            f"release reads up to version {MODEL_VERSION}. Update robustkm to open it."
        )
    try:
        return parse_typed_json(SavedModel, json.dumps(migrate_model(document)))
    except ValueError as error:
        problem = str(error).replace("Value error, ", "", 1)
        raise InputError(
            f"This model file is damaged ({problem}). Use another copy, or save the model again."
        ) from error
