"""Only command-line output mentions flags."""

import ast
import re
from pathlib import Path

import pytest

from robustkm import Preparation, ReadOptions, read_table
from robustkm.cli import main
from robustkm.errors import InputError
from robustkm.preprocessing.build_features import build_features
from robustkm.preprocessing.samples import SAMPLES, load_sample
from robustkm.utils.paths import APP_ROOT, PACKAGE_DIRECTORY
from tests.helpers import CLUSTERING_CASES, READING_CASES

FLAG_PATTERN = re.compile(r"(?<![\w-])--[a-z][a-z-]+(?![\w-]*:)")  # With a trailing colon, it is a CSS custom property.
CASES = sorted([*READING_CASES.iterdir(), *CLUSTERING_CASES.iterdir()])
# These modules write to a terminal, or generate a command to be copied into one.
TERMINAL_MODULE_PREFIXES = (
    "cli/",
    "settings/",
    "server/launcher.py",
    "server/middleware.py",
    "views/export/reproduce.py",
)


def iter_user_facing_strings(node):
    """Yield the string literals in `node`, except docstrings and `flags` or `cli_hint` values."""
    names = [getattr(node, "arg", ""), *map(ast.unparse, getattr(node, "targets", ()))]
    names += [ast.unparse(node.target)] if isinstance(node, ast.AugAssign) else []
    if {"flags", "cli_hint"} & set(names) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        return
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    for child in ast.iter_child_nodes(node):
        yield from iter_user_facing_strings(child)


def test_no_user_facing_string_mentions_a_flag():
    paths = [*PACKAGE_DIRECTORY.rglob("*.py"), *(APP_ROOT / "pages").glob("*.py")]
    violations = [
        (path.name, text)
        for path in paths
        if not any(f"robustkm/{prefix}" in path.as_posix() for prefix in TERMINAL_MODULE_PREFIXES)
        for text in iter_user_facing_strings(ast.parse(path.read_bytes()))
        if FLAG_PATTERN.search(re.sub(r"var\(--", "", text))
    ]
    assert not violations


@pytest.mark.parametrize("source", [*SAMPLES, *CASES], ids=lambda s: getattr(s, "name", s))
def test_table_messages_mention_no_flag(source):
    messages = []
    try:
        table = read_table(source) if isinstance(source, Path) else load_sample(source)
        messages += [table.summary, *table.notes, *(question.text for question in table.questions)]
        messages += [choice.label for question in table.questions for choice in question.choices]
        messages += build_features(table, Preparation()).notes
    except InputError as error:
        messages.append(str(error))
    assert not FLAG_PATTERN.findall(" ".join(messages))


def test_cli_adds_flags_to_notes_and_errors(tmp_path, capsys):
    path = tmp_path / "pets.csv"
    path.write_text("size,pet\n" + "".join(f"{n * 1.37 % 5:.2f},{'ab'[n % 2]}\n" for n in range(30)))
    main(["cluster", str(path), "-k", "2"])
    assert "name it in --columns" in " ".join(capsys.readouterr().out.split())
    with pytest.raises(SystemExit):
        main(["cluster", str(path), "--spread", "pet"])
    assert "--per" in capsys.readouterr().err
    with pytest.raises(InputError) as error_info:
        read_table(path, ReadOptions(spread="pet"))
    assert not FLAG_PATTERN.search(str(error_info.value))
