"""A dialog with the shared URL, in type large enough for a classroom, and its QR code."""

from html import escape

import segno
import streamlit as st

from robustkm.server.addresses import is_server_shared, list_shared_urls

_STYLE = """<style>
.rkm-share { container-type: inline-size; text-align: center; }
.rkm-share p { margin: 0 0 0.3em; font-weight: 700; line-height: 1.15; overflow-wrap: anywhere; }
.rkm-share img { width: min(100%, 52vh); border-radius: 0.5rem; }
</style>"""
_MAX_FONT_SIZE_CQW = 8  # percent of the dialog's width
_FULL_LINE_FONT_SIZE_CQW = 150  # at this font size one character fills the line


def render_share_button(view_path: str = "") -> None:
    """Render the Share button if the dashboard is shared.

    `view_path` is a page path with its query, such as "groups?sample=iris".
    """
    if (is_server_shared() or list_shared_urls()) and st.button("Share", key="share", width="stretch"):
        _render_share_dialog(view_path)


@st.dialog("Open it on your phone", width="large")
def _render_share_dialog(view_path: str) -> None:
    if not (urls := list_shared_urls()):
        st.warning("This machine is on no network. Join the class's Wi-Fi, then press Share again.")
        return
    qr_container = st.container()
    url = urls[0]
    if len(urls) > 1:
        url = st.radio("This machine has several addresses", urls, horizontal=True)
    display_url = url.removeprefix("http://")
    font_size = min(_MAX_FONT_SIZE_CQW, _FULL_LINE_FONT_SIZE_CQW / len(display_url))
    qr_container.html(
        f'{_STYLE}<div class="rkm-share"><p style="font-size: {font_size:.1f}cqw">{escape(display_url)}</p>'
        f'<img alt="QR code of the address" src="{build_qr_code(url, view_path)}"></div>'
    )
    st.caption(
        "The code opens this page, and never carries a file of yours. "
        + ("Phones must be on the same network as this machine." if is_server_shared() else ""),
        text_alignment="center",
    )


def build_qr_code(url: str, view_path: str) -> str:
    """Return a QR code of `url` and `view_path` as an SVG data URI.

    A query too long to scan from across a room is dropped, leaving the page path.
    """
    link = f"{url}/{view_path if len(view_path) <= 300 else view_path.partition('?')[0]}"
    # Dark on white in both themes, because some cameras cannot read an inverted code.
    return segno.make_qr(link).svg_data_uri(light="white", omitsize=True)
