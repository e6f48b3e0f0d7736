"""Sections of the Data page."""

from pathlib import Path

STYLESHEET_PATH = Path(__file__).with_name("page.css")
