"""Bundling of ES modules into one inline script, for pages that must not make requests."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

_IMPORT_PATTERN = re.compile(r'^((?:import .*|\}) from )"(\.[^"]+)";$', re.MULTILINE)

# Each module gets a blob URL, which replaces its path in the modules that import it.
_LOADER_TEMPLATE = """const urls = [];
for (const source of %s) {
  const linked = source.replace(/ from "module:(\\d+)";/g, (_, index) => ` from "${urls[index]}";`);
  urls.push(URL.createObjectURL(new Blob([linked], { type: "text/javascript" })));
}
const entry = import(urls.at(-1));
const mount = async (...args) => (await entry).mount(...args);
"""


@dataclass(frozen=True)
class Bundle:
    """The JavaScript and CSS of one component."""

    js: str  # module code that defines `mount(host, data, send)`, which resolves to a cleanup function
    css: str


def build_bundle(entry_path: Path) -> Bundle:
    """Bundle the module at `entry_path`, its imports, and the `x.css` beside each `x.js`.

    The entry module must export `mount`.
    """
    sources: dict[Path, str] = {}  # in topological order: dependencies first

    def add_module(path: Path) -> int:
        def rewrite_import(match: re.Match[str]) -> str:
            return f'{match[1]}"module:{add_module((path.parent / match[2]).resolve())}";'

        if path not in sources:
            sources[path] = _IMPORT_PATTERN.sub(rewrite_import, path.read_text(encoding="utf-8"))
        return list(sources).index(path)

    add_module(entry_path.resolve())
    stylesheets = filter(Path.exists, (path.with_suffix(".css") for path in sources))
    css = "".join(stylesheet.read_text(encoding="utf-8") for stylesheet in stylesheets)
    return Bundle(_LOADER_TEMPLATE % to_script_json(list(sources.values())), css)


def to_script_json(data: object) -> str:
    """Serialise `data` as JSON with "<" escaped, so that it cannot close a script element."""
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
