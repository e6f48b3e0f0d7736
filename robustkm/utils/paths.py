"""Paths of the dashboard's files: beside the package in a checkout, inside it in a wheel."""

from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
APP_ROOT = PACKAGE_DIRECTORY / "_app" if (PACKAGE_DIRECTORY / "_app").is_dir() else PACKAGE_DIRECTORY.parent
SAMPLE_DATA_DIRECTORY = APP_ROOT / "sample_data"
