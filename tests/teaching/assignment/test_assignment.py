"""Following the worksheet gives the answers in the key."""

import csv
import io
import re
import zipfile
from fractions import Fraction

import pytest

from robustkm.cli import main
from robustkm.errors import InputError
from robustkm.settings import Settings
from robustkm.teaching.assignment import build_assignment_files, build_zip_archive

STUDENT_COUNT, SEED = 6, 4271
parametrize_students = pytest.mark.parametrize("student", range(1, STUDENT_COUNT + 1))


@pytest.fixture(scope="module")
def files():
    return build_assignment_files(STUDENT_COUNT, SEED)


def parse_table_rows(html):
    rows = re.findall(r"<tr>(.*?)</tr>", html.decode(), flags=re.S)
    cells = (re.findall(r"<t[dh][^>]*>(.*?)</t[dh]>", row, flags=re.S) for row in rows)
    return [[" ".join(re.sub("<.*?>", " ", cell).split()) for cell in row] for row in cells]


def get_key_row(files, student):
    _, column_names, *rows = parse_table_rows(files["teacher/key.html"])
    return dict(zip(column_names, rows[student - 1], strict=True))


def parse_numbers(text):
    return [float(match) for match in re.findall(r"-?\d+\.?\d*", text)]


def get_worksheet_rows(files, student):
    rows = parse_table_rows(files[f"students/worksheet-{student:02}.html"])
    return [row for row in rows if row[0] != "Dog"]


@parametrize_students
def test_hand_calculation_from_worksheet_matches_key(files, student):
    sheet, key = files[f"students/worksheet-{student:02}.html"].decode(), get_key_row(files, student)
    count, height_limit = map(int, re.search(r"are the (\d+) under (\d+) cm", sheet).groups())
    ranks = re.search(r"Q1 is the (\d+)th value, the median the (\d+)th and Q3 the (\d+)th", sheet)
    dogs = [(name, int(cm), Fraction(kg)) for name, cm, kg in get_worksheet_rows(files, student)]
    small = [dog for dog in dogs if dog[1] < height_limit]
    assert len(small) == count

    def compute_boxplot(values):
        q1, median, q3 = (sorted(values)[int(rank) - 1] for rank in ranks.groups())
        low, high = q1 - (q3 - q1) * 3 / 2, q3 + (q3 - q1) * 3 / 2
        return [q1, median, q3, q3 - q1, low, high], [v for v in values if low <= v <= high]

    _, heights, weights = zip(*small, strict=True)
    statistics, inside = compute_boxplot(weights)
    column_names = "Q1", "Median", "Q3", "IQR", "Lower fence", "Upper fence"
    assert [Fraction(key[column_name]) for column_name in column_names] == statistics
    assert [f"{name} {float(kg)}" for name, _, kg in small if kg not in inside] == [key["Outside"]]
    assert parse_numbers(key["Whiskers"]) == [float(min(inside)), float(max(inside))]
    assert 0 < min(weights) < max(weights) < 20  # the axis to draw on
    assert len(compute_boxplot(heights)[1]) == count  # "None of the heights is."

    height, plain, robust = (float(sum(values) / len(values)) for values in (heights, weights, inside))
    assert parse_numbers(key["Means (cm, kg)"]) == pytest.approx([height, plain], abs=0.0051)
    assert parse_numbers(key["Robust centre"]) == pytest.approx([height, robust], abs=0.0051)
    assert float(key["Kept (kg)"]) == pytest.approx(plain, abs=0.0051)
    assert plain - robust > 0.25  # enough to see in the dashboard's rounding


@parametrize_students
def test_command_on_student_file_matches_key(files, student, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    key = get_key_row(files, student)
    (tmp_path / "dogs.csv").write_bytes(files[f"students/dogs-{student:02}.csv"])

    def run_command(*flags):
        main(["cluster", "dogs.csv", "-o", "rows.csv", "--centres", "centres.csv", *flags])
        texts = ((tmp_path / name).read_text("utf-8-sig") for name in ("rows.csv", "centres.csv"))
        rows, centres = (list(csv.DictReader(text.splitlines())) for text in texts)
        sizes = sorted((int(centre["rows"]) for centre in centres), reverse=True)
        small = min(centres, key=lambda centre: float(centre["height_cm"]))
        return rows, sizes, [float(small["height_cm"]), float(small["weight_kg"])]

    rows, sizes, centre = run_command()
    assert [list(row.values())[:3] for row in rows] == get_worksheet_rows(files, student)
    assert parse_numbers(key["Groups"]) == [len(sizes), *sizes]
    assert parse_numbers(key["Robust centre"]) == pytest.approx(centre, abs=0.0051)
    flagged = {row["name"] for row in rows if row["outlier"].lower() == "true"}
    assert flagged == set(re.findall("[A-Z][a-z]+", key["Typing errors"]))
    for name, true_value in re.findall(r"(\w+) [\d.]+ → ([\d.]+)", key["Typing errors"]):
        assert next(row for row in rows if row["name"] == name)["outlier_reason"].endswith(f"mean {true_value}?")

    plain_sizes = run_command("--algorithm", "kmeans", "-k", str(len(sizes)), "--no-log")[1]
    assert parse_numbers(key["Plain sizes"]) == plain_sizes
    assert plain_sizes[-2:] == [1, 1]  # what the key says of question 10

    heavy_dog_row = [row["name"] for row in rows].index(key["Outside"].split()[0])
    (tmp_path / "keep.json").write_text(Settings(k=len(sizes), keep_rows=(heavy_dog_row,)).to_json())
    kept_weight = run_command("--settings", "keep.json")[2][1]
    assert float(key["Kept (kg)"]) == pytest.approx(kept_weight, abs=0.0051)


def test_tables_are_distinct_and_independent_of_student_count(files):
    tables = [content for path, content in files.items() if path.endswith(".csv")]
    assert len(set(tables)) == STUDENT_COUNT
    assert build_assignment_files(1, SEED)["students/dogs-01.csv"] == tables[0]
    assert build_assignment_files(1, SEED + 1)["students/dogs-01.csv"] not in tables


def test_seed_appears_only_in_key(files):
    assert [path for path, text in files.items() if b"%d" % SEED in text] == ["teacher/key.html"]


def test_zip_archive_contains_same_files(files):
    archive = zipfile.ZipFile(io.BytesIO(build_zip_archive(files)))
    assert {name: archive.read(name) for name in archive.namelist()} == files


@pytest.mark.parametrize(("students", "seed"), [(0, 1), (301, 1), (3, -1), (3, 10**6)])
def test_out_of_range_student_count_or_seed_raises(students, seed):
    with pytest.raises(InputError, match="must be from"):
        build_assignment_files(students, seed)
