"""Sections of the Groups page."""
