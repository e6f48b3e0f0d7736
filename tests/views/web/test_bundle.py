from robustkm.views.web.bundle import build_bundle
from robustkm.views.web.page import render_offline_page


def test_shared_module_is_bundled_once_before_its_importers_with_its_css(tmp_path):
    files = {
        "base.js": "export const BASE = 1;",
        "base.css": "base{}",
        "part.js": 'import { BASE } from "./base.js";\nexport const PART = BASE;',
        "entry.js": 'import {\n  PART,\n} from "./part.js";\nimport { BASE } from "./base.js";',
        "entry.css": "entry{}",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    app = build_bundle(tmp_path / "entry.js")
    assert app.js.count("BASE = 1") == 1 and ".js" not in app.js
    assert app.js.index("BASE = 1") < app.js.index("PART = BASE") < app.js.index("module:1")
    assert app.css == "base{}entry{}"


def test_offline_page_escapes_data_and_title(tmp_path):
    (tmp_path / "entry.js").write_text('export const mount = () => "</script>";')
    text = "</script><b>"
    page = render_offline_page(text, "", build_bundle(tmp_path / "entry.js"), [text], host_id="app")
    assert page.count("</script>") == 2 and "<b>" not in page
