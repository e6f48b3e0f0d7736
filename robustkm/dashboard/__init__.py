"""The Streamlit dashboard: application shell, pages, shared components and client state."""
