import subprocess
import sys

from robustkm.teaching.lessons import LESSONS
from robustkm.utils.paths import APP_ROOT

# A process can have only one Streamlit runtime, so this script runs in a subprocess.
SCRIPT = """
import asyncio
import streamlit as st
from streamlit import runtime
from robustkm.server.lifespan import warm_up_cache

def run_and_log_page(page, run_page=st.Page.run):
    run_page(page)
    print("Ran:", page.url_path or "home", st.query_params.get("lesson", ""))

st.Page.run = run_and_log_page

async def main():
    app = st.App("app.py", on_script_error=lambda error: print("Error:", repr(error)))
    async with app.lifespan()(None):
        await warm_up_cache()
        print("Left:", runtime.get_instance().state.name)

asyncio.run(main())
"""


def test_warm_up_runs_every_page_and_lesson_and_closes_sessions():
    command = [sys.executable, "-X", "utf8", "-c", SCRIPT]
    output = subprocess.check_output(command, cwd=APP_ROOT, encoding="utf-8", timeout=300)
    for page in APP_ROOT.glob("pages/*.py"):
        assert f"Ran: {page.stem} " in output
    for lesson in LESSONS:
        assert f"Ran: lessons {lesson.key}\n" in output
    assert "Error:" not in output
    assert output.endswith("Left: NO_SESSIONS_CONNECTED\n")
