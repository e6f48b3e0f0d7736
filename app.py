"""Entry script of the dashboard. Start it with `robustkm` or `streamlit run app.py`."""

from robustkm.dashboard.app import run_app

run_app()
