"""Routines shared by several clustering algorithms."""
