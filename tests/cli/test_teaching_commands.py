import re

import pytest

from robustkm.cli import main
from robustkm.teaching.assignment import build_assignment_files


def read_directory_tree(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def run_expecting_error(capsys, *argv):
    with pytest.raises(SystemExit) as exit_info:
        main([str(argument) for argument in argv])
    assert exit_info.value.code == 2
    return capsys.readouterr().err


def test_assignment_prints_seed_that_reproduces_it(tmp_path, capsys):
    main(["assignment", "--students", "2", "-o", str(tmp_path / "new" / "class")])
    seed = re.search(r"seed (\d+)", capsys.readouterr().out)[1]
    main(["assignment", "--students", "2", "--seed", seed, "-o", str(tmp_path / "again")])
    generated_files = read_directory_tree(tmp_path / "new" / "class")
    assert generated_files == read_directory_tree(tmp_path / "again") == build_assignment_files(2, int(seed))


def test_existing_assignment_is_not_overwritten(tmp_path, capsys):
    main(["assignment", "--students", "1", "-o", str(tmp_path)])
    before = read_directory_tree(tmp_path)
    assert "already holds" in run_expecting_error(capsys, "assignment", "--students", 1, "-o", tmp_path)
    assert read_directory_tree(tmp_path) == before


def test_invalid_arguments_print_error_and_write_nothing(tmp_path, capsys):
    (file := tmp_path / "marks.csv").write_text("mine")
    assert "from 1 to" in run_expecting_error(capsys, "assignment", "--students", 0, "-o", tmp_path / "a")
    assert "cannot be made" in run_expecting_error(capsys, "assignment", "--students", 1, "-o", file)
    assert ".html" in run_expecting_error(capsys, "lessons", "-o", file)
    assert "no folder" in run_expecting_error(capsys, "lessons", "-o", tmp_path / "a" / "lessons.html")
    assert list(tmp_path.iterdir()) == [file]
    assert file.read_text() == "mine"
