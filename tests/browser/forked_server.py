"""A dashboard process forked from one that has imported the libraries, which take most of the start-up time.

No module of robustkm is preloaded, so the dashboard itself starts cold.
"""

import multiprocessing
import os
import runpy
import sys
from types import SimpleNamespace

PRELOADED_MODULES = [
    "pandas",
    "plotly.graph_objects",
    "pyarrow.compute",
    "pydantic.type_adapter",
    "scipy.stats",
    "sklearn.cluster",
    "sklearn.ensemble",
    "streamlit.web.cli",
    "uvicorn",
]


def fork_dashboard(arguments, environment):
    """Start `python -m robustkm` with `arguments`, and return an object with `Popen`'s `poll`, `kill` and `wait`."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED_MODULES)
    process = context.Process(target=_run_dashboard, args=(arguments, environment))
    process.start()
    return SimpleNamespace(poll=lambda: process.exitcode, kill=process.kill, wait=process.join)


def _run_dashboard(arguments, environment):
    os.environ.clear()  # the fork server has the environment of the test that started it
    os.environ.update(environment)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.argv[1:] = arguments
    runpy.run_module("robustkm", run_name="__main__")
