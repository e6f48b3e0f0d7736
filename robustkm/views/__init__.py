"""Charts, tables, text and files built from a run. This package does not import Streamlit."""
