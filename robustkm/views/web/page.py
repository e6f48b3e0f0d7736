"""A self-contained HTML page that works from disk and makes no network requests."""

import base64
import hashlib
from collections.abc import Sequence

from markupsafe import escape

from robustkm.views.web.bundle import Bundle, to_script_json


def render_offline_page(
    title: str, body: str, bundle: Bundle, data: object, *, host_id: str, style: str = "", scripts: Sequence[str] = ()
) -> str:
    """Return an HTML document that mounts `bundle` with `data` on the element `host_id` of `body`.

    `body` is HTML. `scripts` are additional classic scripts, which run first.
    """
    entry_script = f"""{bundle.js}
const data = JSON.parse(document.getElementById("scene").textContent);
mount(document.getElementById("{host_id}"), data);
"""
    # This Content Security Policy blocks all requests and every script that is not hashed here.
    policy = (
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
        f"script-src {' '.join(map(_compute_csp_hash, [*scripts, entry_script]))} blob:"
    )
    return f"""<!doctype html>
<html lang="en-GB">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape(title)}</title>
<style>{bundle.css}{style}</style>
</head>
<body>
{body}
<script type="application/json" id="scene">{to_script_json(data)}</script>
{"".join(f"<script>{script}</script>" for script in scripts)}
<script type="module">{entry_script}</script>
</body>
</html>
"""


def _compute_csp_hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
