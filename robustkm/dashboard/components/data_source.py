"""Selection of a sample or upload, and the messages for rejected and evicted files."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from robustkm.dashboard import state
from robustkm.dashboard.components.read_options import create_active_file_panel
from robustkm.dashboard.components.widgets import render_choice_widget
from robustkm.data.table import ReadQuestion
from robustkm.limits import MAX_FILE_BYTES
from robustkm.views.formatting import escape_markdown

_PASTED_FILE_NAME = "Pasted cells"
_RETENTION_TEXT = "an hour" if state.RETENTION_MINUTES == 60 else f"{state.RETENTION_MINUTES:g} minutes"
_UPLOAD_HELP = (
    f"CSV, TSV, XLSX, XLSB, XLS or ODS, up to {MAX_FILE_BYTES // 1024**2} MB. The server holds "
    f"it for this browser tab alone, and frees it {_RETENTION_TEXT} after the tab closes or loses its "
    "connection, or when you press “Forget my data”."
)


def render_dataset_selector(label: str = "Data") -> None:
    """Render a selector that lists the client's files, then the samples."""
    description = sample.description if (sample := state.get_open_sample()) and not state.get_evicted_file() else None
    render_choice_widget(
        label, "sample", state.get_dataset_titles(), state.get_open_key(), state.open_dataset, help=description
    )


def render_file_input(label: str, key: str, on_upload: Callable[[state.Upload], None], **uploader_kwargs: Any) -> None:
    """Render a file uploader that passes its file to `on_upload` and then resets."""
    key = f"{key}-{state.get_upload_count()}"

    def handle_change() -> None:
        if file := state.consume_upload(key):
            on_upload(file)

    st.file_uploader(label, key=key, on_change=handle_change, **uploader_kwargs)


def render_data_uploader(
    label: str = "Or upload a CSV or Excel file", on_submit: Callable[[], None] = lambda: None
) -> None:
    """Render the uploader for a data file, and call `on_submit` once the file is pending."""

    def handle_upload(file: state.Upload) -> None:
        state.submit_upload(file)
        on_submit()

    render_file_input(label, "upload", handle_upload, help=_UPLOAD_HELP)


def render_paste_button() -> None:
    # The key changes with each upload, which closes the popover.
    with st.popover("Or paste cells", width="stretch", key=f"paste-box-{state.get_upload_count()}"):
        _render_paste_form()


def _render_paste_form() -> None:
    clear_count = state.get_clear_count()
    key = f"pasted-{clear_count}" if clear_count else "pasted"  # a new key gives an empty widget

    def submit_pasted_text() -> None:
        if (text := state.get_widget_value(key)).strip():
            state.submit_upload(state.Upload(_PASTED_FILE_NAME, text.encode(errors="replace")))

    with st.form("paste", border=False):
        st.text_area(
            "Copy the cells in your spreadsheet, with their headings, and paste them here",
            key=key,
            height=200,
            width=520,
            value=_get_last_pasted_text(),
        )
        st.form_submit_button("Use these cells", key="use-pasted", type="primary", on_click=submit_pasted_text)


def _get_last_pasted_text() -> str:
    """Return the pasted text of the rejected or open file, so that the user can correct it."""
    file = None if state.get_evicted_file() else state.get_open_upload()
    if rejected_upload := state.get_rejected_upload():
        file = rejected_upload[0]
    return file.data.decode(errors="replace") if file and file.name == _PASTED_FILE_NAME else ""


def render_forget_button() -> None:
    """Render the "Forget my data" button, if the client has any file, evicted or not."""
    if not state.has_client_files():
        return
    with st.popover(
        "Forget my data", type="tertiary", icon=":material/delete:", key=f"forget-box-{state.get_upload_count()}"
    ):
        st.write("This frees your files, and all your choices about them. It cannot be undone.")
        st.button("Forget it all now", key="forget", type="primary", on_click=state.clear_client_data)


def render_missing_file_prompt(evicted_file: state.EvictedFile) -> None:
    """Render a prompt for `evicted_file` instead of a page.

    The page would otherwise present a sample as the user's file.
    """
    is_pasted = evicted_file.name == _PASTED_FILE_NAME
    reopen_title = "Paste your cells again" if is_pasted else "Open your file again"
    st.title(reopen_title if evicted_file.name else "This link needs a file", anchor=False)
    if is_pasted:
        st.info(
            "The server no longer holds the cells that you pasted. Paste the same ones again, and "
            "your settings, overrules and names will come back with them."
        )
    elif evicted_file.name:
        st.info(
            f"The server no longer holds **{escape_markdown(evicted_file.name)}**. Upload it again, and "
            "your settings, overrules and names will come back with it."
        )
    else:
        st.info(
            "A link never carries the file that it was made with. Upload the file, and it will "
            "be grouped by the link's method."
        )
    with st.container(width=560):
        if is_pasted:
            _render_paste_form()
            render_data_uploader()
        else:
            render_data_uploader("Upload a CSV or Excel file, or drop it here")
            render_paste_button()
        render_dataset_selector("Or open something else")
        render_forget_button()


def render_upload_messages() -> None:
    """Render the notice about the last upload, and the reason if it was rejected."""
    if notice := state.get_upload_notice():
        st.warning(escape_markdown(notice))
    if not (rejected_upload := state.get_rejected_upload()):
        return
    file, error = rejected_upload
    name, reason = escape_markdown(file.name), escape_markdown(str(error))
    with st.container(border=True):
        if isinstance(error, ReadQuestion):
            st.warning(f"**{name}** is not loaded yet. {reason}")
            create_active_file_panel().render_question(error.question, f"refused-{state.get_upload_count()}")
        else:
            st.error(f"**{name}** could not be used. {reason}")
        open_title = None if state.get_evicted_file() else state.get_dataset_titles()[state.get_open_key()]
        label = "Dismiss" if open_title is None else f"Carry on with {escape_markdown(open_title)}"
        st.button(label, key="dismiss-refusal", type="tertiary", on_click=state.dismiss_rejected_upload)
