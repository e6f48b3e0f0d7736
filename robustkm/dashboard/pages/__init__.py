"""Rendering code of the pages, called by the Streamlit scripts in the top-level `pages/`."""
