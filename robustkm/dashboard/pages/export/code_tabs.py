"""The Rules and Repeat in code tabs: cluster rules, and code that reproduces the run."""

import shutil
import sys
import sysconfig
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import streamlit as st

from robustkm.analysis.rules import fit_rule_set
from robustkm.analysis.run import Run
from robustkm.dashboard import state
from robustkm.dashboard.pages.export import common
from robustkm.dashboard.pages.export.download_button import render_download_button
from robustkm.dashboard.pages.export.downloads import render_settings_download
from robustkm.utils.text import format_list
from robustkm.views.export import cleaning, files
from robustkm.views.export.reproduce import (
    ExportFileNames,
    build_cli_command,
    build_python_script,
    join_shell_arguments,
    needs_settings_file,
)
from robustkm.views.export.rule_code import FORMULA_INSTRUCTIONS, build_excel_formula, build_sql_expression
from robustkm.views.formatting import escape_markdown
from robustkm.views.rule_text import EMPTY_CELLS_NOTE, describe_cluster_rule, describe_rule_accuracy


def render_code_tab(run: Run, file_names: ExportFileNames) -> None:
    """Render the shell command and the Python script that reproduce `run`."""
    is_settings_file_required = needs_settings_file(run.settings)
    required_files = [file_names.data, file_names.settings] if is_settings_file_required else [file_names.data]
    if has_corrections := bool(run.table.unaggregated.corrections):
        required_files.append(file_names.corrections)
    required_files_text = format_list(map(escape_markdown, required_files))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"Run either one in the folder that holds {required_files_text}. It gives this very result.",
            width="stretch",
        )
        if not common.is_uploaded_file():
            data = common.get_source_file().data
            render_download_button("Data", "data", file_names.data, lambda: data, width="content")
        if is_settings_file_required:
            render_settings_download(run, file_names, "command-settings", "Settings", width="content")
        if has_corrections:
            build = partial(cleaning.serialise_corrections, run.table)
            render_download_button("Corrections", "corrections", file_names.corrections, build, width="content")
    program = _find_local_executable()
    st.subheader("Command line", anchor=False)
    shell_command = build_cli_command(
        run.settings,
        file_names,
        common.is_regional_csv_enabled(),
        program or "robustkm",
        has_corrections=has_corrections,
    )
    st.code(shell_command, language="bash", wrap_lines=True)
    st.subheader("Python", anchor=False)
    snippet = build_python_script(
        run.settings, file_names, common.is_regional_csv_enabled(), has_corrections=has_corrections
    )
    st.code(snippet, language="python", wrap_lines=True)
    if program:
        st.caption("Save it as repeat.py, and run it with the Python that has robustkm:")
        python_command = join_shell_arguments([Path(sys.executable).as_posix(), "repeat.py"])
        st.code(python_command, language="bash", wrap_lines=True)
    else:
        st.caption("Both need robustkm installed. Run this once, in the folder of its source code:")
        st.code("python -m pip install .", language="bash")


def _find_local_executable() -> str | None:
    """Return the command for this server's `robustkm`, or None unless the client is local.

    `run.py` installs it in an environment that is not on the PATH.
    """
    is_local = urlsplit(st.context.url or "").hostname in ("localhost", "127.0.0.1")
    executable = shutil.which("robustkm", path=sysconfig.get_path("scripts"))
    if not (executable and is_local and st.get_option("server.address") == "127.0.0.1"):
        return None
    return "robustkm" if shutil.which("robustkm") == executable else Path(executable).as_posix()


def render_rules_tab(run: Run, file_names: ExportFileNames) -> None:
    """Render the cluster rules as text, as an Excel formula and as SQL."""
    unnamed_run = state.get_unnamed_run(run)
    if not (rules := state.get_or_compute(fit_rule_set, unnamed_run, spinner_text="Finding the rules…")):
        st.markdown(describe_rule_accuracy(None))
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(escape_markdown(describe_rule_accuracy(rules)), width="stretch")
        for label, suffix in (("Words and formula", "txt"), ("SQL", "sql")):
            build = partial(files.serialise_rules, run, suffix == "sql")
            render_download_button(
                label, f"rules-{suffix}", file_names.build_name("rules", suffix), build, width="content"
            )
    for cluster in range(run.fit.k):
        title, rule = run.format_cluster_title(cluster), describe_cluster_rule(run, rules, cluster)
        st.markdown(f"**{escape_markdown(title)}**  \n{escape_markdown(rule)}")
    st.caption(EMPTY_CELLS_NOTE)
    st.subheader("In Excel", anchor=False)
    st.caption(f"{FORMULA_INSTRUCTIONS} It gives the group's number.")
    st.code(state.get_or_compute(build_excel_formula, unnamed_run, rules), language=None, wrap_lines=True)
    st.subheader("In SQL", anchor=False)
    st.code(state.get_or_compute(build_sql_expression, unnamed_run, rules), language="sql", wrap_lines=True)
