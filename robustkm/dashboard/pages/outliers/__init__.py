"""Sections of the Outliers page."""

from pathlib import Path

STYLESHEET_PATH = Path(__file__).with_name("page.css")
