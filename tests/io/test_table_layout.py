"""Tests that titles, headers, footers and totals are skipped, and that data rows are kept."""

import pytest

from robustkm.data.table import ReadQuestion
from robustkm.errors import InputError
from robustkm.preprocessing.load import read_table
from robustkm.settings import ReadOptions

HEADER = "name,sales,staff\n"
ROWS = "Ada,10.5,3\nBen,20,4\nCy,31,9\nDee,12,1\nEd,7,2\nFlo,15,6\n"  # column sums: 95.5 and 25
NAMES = ["Ada", "Ben", "Cy", "Dee", "Ed", "Flo"]


def read_csv_text(text, **options):
    return read_table(text.encode(), **options)


def get_options_for_each_choice(text):
    with pytest.raises(ReadQuestion) as raised:
        read_csv_text(text)
    question = raised.value.question
    return [question.answer(ReadOptions(), choice) for choice in question.choices]


@pytest.mark.parametrize(
    "text",
    [
        "Report\n" + HEADER + ROWS,
        "Sales, by person, 2024\n" + HEADER + ROWS,
        "Report,,\nYear:,2024,\n,,\n" + HEADER + ROWS,
        "Title,Survey\nRows,6\n\n" + HEADER + ROWS,
        "Exported,2024-03-01,by Ada\n\n" + HEADER + ROWS,
        "2024\n" + HEADER + ROWS,
        "# made by a logger\n# rate: 5,10\n" + HEADER + ROWS,
        "\n\n" + HEADER + "\n" + ROWS + "\n\n",
        "sep=,\n" + HEADER + ROWS,
        HEADER + ",EUR,persons\n" + ROWS,
        HEADER + "\n,(k$),(n)\n" + ROWS,
        HEADER + "Your name,What did you sell?,How many work for you?\n"
        '"{""ImportId"":""a""}","{""ImportId"":""b""}","{""ImportId"":""c""}"\n' + ROWS,
        HEADER + "(1),(2),(3)\n" + ROWS,
        HEADER + ROWS + "Total,95.5,25\n",
        HEADER + ROWS + "TOTAL:,96,\n",
        HEADER + ROWS + "Total,99,30\n",
        HEADER + ROWS + "Gesamt,95.5,4.2\n",
        HEADER + ROWS + "Total (6 people),95.5,25\n",
        HEADER + ROWS + ",95.5,25\n",
        HEADER + ROWS + "Everyone,95.5,25\n",
        HEADER + ROWS + "Average,15.92,4.17\n",
        HEADER + ROWS + "Total,95.5,25\nMean,15.9,4.2\nMin,7,1\nMax,31,9\n",
        HEADER + ROWS + "\nMin,7,1\nMax,31,9\n",
        HEADER + "Total,95.5,25\n" + ROWS,
        HEADER + ROWS[:28] + "North total,61.5,16\n" + ROWS[28:] + "South total,34,9\nGrand Total,95.5,25\n",
        HEADER + ROWS + "Source: our survey, 2024\n",
        HEADER + ROWS + "Total,95.5,25\n,,\nFigures are provisional,,\n* estimated,,\n",
        HEADER + ROWS + "\nSpecial value\n:,not available\n",
        HEADER + ROWS[:28] + HEADER + ROWS[28:],
        HEADER + ROWS[:28] + "# second day\n" + ROWS[28:],
        (HEADER + ROWS).replace("\n", ",,\n"),
        HEADER + ROWS.replace("\n", ",\n"),
        (HEADER + ROWS).replace("\n", "\r"),
        (HEADER + ROWS).replace("\n", "\r\r\n"),
        (HEADER + ROWS).replace("\n", "\n\n"),
        (HEADER + ROWS).replace(",", " , "),
        (HEADER + ROWS).replace(",", "|"),
        (HEADER + ROWS).replace(",", "   "),
        "sep=;\r\n" + (HEADER + ROWS).replace(",", ";").replace(".", ","),
        "," + HEADER + "".join(f"{n},{row}\n" for n, row in enumerate(ROWS.split())),
        "```\n" + HEADER + ROWS + "```\n",
    ],
)
def test_layout_variant_equals_plain_table(text):
    assert read_csv_text(text).frame.equals(read_csv_text(HEADER + ROWS).frame)


@pytest.mark.parametrize(
    "row",
    [
        "Zed,,",
        "Zed,NA,NA",
        "Zed",
        "Zed,,5",
        ",4,5",
        "Giant,9000,700",
        "Max,31,9",
        "Total Energies,500,40",
        "Total,14,3",
        "All Saints,95,2",
        "Mean Machine,40,12",
        "Zed,95.5,3",
        "Zed,2019,2020",
        "Notes: a memoir,12,3",
        "#1 Pizza,12,3",
        "St Vincent and the Grenadines,,",
    ],
)
@pytest.mark.parametrize("row_index", [0, 3, 6])
def test_data_row_is_kept_at_any_position(row, row_index):
    rows = ROWS.splitlines()
    rows.insert(row_index, row)
    table = read_csv_text(HEADER + "\n".join(rows))
    assert list(table.frame) == ["name", "sales", "staff"]
    assert table.lines().tolist() == list(range(2, 9))


def test_company_named_total_is_kept_with_question():
    table = read_csv_text("firm,country,sales\nEni,IT,90\nOMV,AT,40\nGalp,PT,20\nTotal,FR,200\n")
    assert len(table.frame) == 4
    assert table.questions[0].choices[0].value == (5,)


@pytest.mark.parametrize("row", ["Max,,50", "World Foods,,900", "Media,FR,900", "SD,US,30"])
def test_last_row_named_with_summary_keyword_is_kept(row):
    assert len(read_csv_text(f"who,land,x\nEni,IT,90\nOMV,AT,40\nGalp,PT,20\n{row}\n").frame) == 4


def test_series_with_total_in_name_is_kept():
    rows = "".join(
        f'{country},"Population, total",{value}\n' for country, value in zip("ABCDE", (1, 2, 3, 6, 40), strict=True)
    )
    assert len(read_csv_text("place,series,2020\n" + rows, header_row=1).frame) == 5


def test_total_as_category_value_is_kept():
    rows = "".join(f"{region},Men,5.1\n{region},Women,6.3\n{region},Total,5.7\n" for region in "ABC")
    assert len(read_csv_text("place,sex,rate\n" + rows).frame) == 9


@pytest.mark.parametrize("cells", ["1 2 3 6", "1 2 3 4 101 102 103 104 10000", "0 1 0 0 1"])
def test_single_column_keeps_last_number(cells):
    assert read_csv_text("x\n" + "\n".join(cells.split())).frame.x.tolist() == [*map(int, cells.split())]


def test_total_label_in_number_column_is_skipped():
    frame = read_csv_text("id,x\n1,5\n2,6\n3,8\nTotal,19\n").frame
    assert frame.to_numpy().tolist() == [[1, 5], [2, 6], [3, 8]]


def test_options_override_row_detection():
    text = HEADER + ROWS + "Total,95.5,25\n"
    assert read_csv_text(text, keep_lines=[8]).frame.name.tolist() == [*NAMES, "Total"]
    assert read_csv_text(text, skip_lines=[2], last_row=4).frame.name.tolist() == ["Ben", "Cy"]
    assert list(read_csv_text(text, header_row=2).frame) == ["Ada", "10.5", "3"]
    with pytest.raises(InputError, match="no column names on line 99"):
        read_csv_text(text, header_row=99)


def test_world_development_indicators_layout_is_read():
    years = range(1960, 1972)
    text = '\ufeff"Data Source","World Development Indicators",\n\n"Last Updated","2024-06-28",\n\n'
    text += '"Country Name","Country Code",' + "".join(f'"{year}",' for year in years) + "\n"
    for country_index, country in enumerate(["Aruba", "Korea, Rep.", "Not classified", "World", "Zambia"]):
        values = [
            ""
            if year_index < 9 - country_index or year_index == 11 or country_index == 0
            else 1.5 * year_index + country_index
            for year_index in range(12)
        ]
        text += f'"{country}","C{country_index}X",' + "".join(f'"{value}",' for value in values) + "\n"
    table = read_csv_text(text)
    assert list(table.frame) == ["Country Name", "Country Code", *map(str, years)]
    assert table.lines().tolist() == [6, 7, 8, 9, 10]
    assert table.frame.select_dtypes("number").shape == (5, 12)


@pytest.mark.parametrize(
    ("text", "expected_names"),
    [
        ("Country,2019,2020\nA,1.5,2\nB,3,4\n", ["Country", "2019", "2020"]),
        (",2019,2020\nA,1.5,2\nB,3,4\n", ["Column 1", "2019", "2020"]),
        ("c,2019,2020,2021\nA,2050,1990,2003\nB,1980,2090,2011\n", ["c", "2019", "2020", "2021"]),
        ("0,1,2\n0.5,1.5,2.1\n0.1,0.7,0.3\n", ["0", "1", "2"]),
        ("id,1,2,3\n1,4,4,2\n2,5,1,3\n", ["id", "1", "2", "3"]),
        ("place,1/22/20,1/23/20\nA,1,2\nB,5,9\n", ["place", "1/22/20", "1/23/20"]),
        ("who,100m,400m\nA,11.2,49.1\nB,10.9,48.3\n", ["who", "100m", "400m"]),
        ("a,a,,a (2)\n1,2,3,5\n7,5,6,1\n", ["a", "a (3)", "Column 3", "a (2)"]),
        ('"Net\nsales",**a** <b> %{x}\n1,2\n4,3\n', ["Net sales", "**a** <b> %{x}"]),
        ("Shop survey\nsales\n1\n2\n", ["sales"]),
        ("Net sales\n(kg)\n1\n2\n", ["Net sales"]),
        (",colour,size\n0,red,S\n1,blue,M\n", ["colour", "size"]),
        ("Länge, cm;Breite, cm\n1,5;2,5\n3,1;4,2\n", ["Länge, cm", "Breite, cm"]),
        ("unit,geo\t2019 \t2020 \nPC,AT\t4.8 \t6.0 b\nPC,BE\t5.5 \t: \n", ["unit,geo", "2019", "2020"]),
        ("tags,n\nx;y,1\np;q,2\n", ["tags", "n"]),
        ("| who | n |\n|:--|--:|\n| A | 1 |\n| B | 5 |\n", ["who", "n"]),
        ("colour,size\nred,S\nblue,M\n", ["colour", "size"]),
        (
            "Land,Sales,,Staff,\n,2019,2020,2019,2020\nA,1,2,7,4\nB,5,3,7,9\n",
            ["Land", "Sales 2019", "Sales 2020", "Staff 2019", "Staff 2020"],
        ),
        (
            "Id,Age?,Rate us,\n,Response,Food,Price\n101,30,4,5\n102,41,2,3\n",
            ["Id", "Age?", "Rate us Food", "Rate us Price"],
        ),
    ],
)
def test_header_names_are_detected(text, expected_names):
    frame = read_csv_text(text).frame
    assert (list(frame), len(frame)) == (expected_names, 2)


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3,4\n5,6,7,8\n9,10,11,12\n",
        "5.1,3.5,setosa\n4.9,3.0,setosa\n4.7,3.2,virginica\n",
        "Ada,1990,2005\nBen,1985,2001\nCy,1970,1999\n",
        "Ada,,\n" + ROWS,
        "Ada,NA,3\n" + ROWS,
        "2000\n35000\n12000\n",
        "p,x,s\ne,x,s\np,b,y\np,x,s\np,x,y\np,b,s\ne,x,s\n",
    ],
)
def test_headerless_file_keeps_all_rows(text):
    table = read_csv_text(text)
    assert (table.layout.header_row, len(table.frame)) == (0, text.count("\n"))


def test_ambiguous_header_raises_question():
    text = "Country,2019\nA,150\nB,90000\nC,4200\n"
    assert [len(read_table(text.encode(), options).frame) for options in get_options_for_each_choice(text)] == [3, 4]


def test_text_in_first_data_row_is_not_description():
    with pytest.raises(ReadQuestion, match='"absent" on line 2'):
        read_csv_text(HEADER + "Zed,absent,absent\n" + ROWS)


def test_overlong_row_is_not_shifted():
    text = HEADER + ROWS + "Gus,1,200,5\nHal,3,3\n"
    skipped, kept = (read_table(text.encode(), options).frame for options in get_options_for_each_choice(text))
    assert skipped.name.tolist() == [*NAMES, "Hal"]
    assert kept.iloc[6].tolist() == ["Gus", 1, 200, 5]


def test_shift_into_empty_last_column_raises_question():
    with pytest.raises(ReadQuestion, match="line 4"):
        read_csv_text("a,b,remark\n1,2,\n3,4,\n1,200,5,\n6,7,\n")


def test_header_missing_one_name_raises_question():
    text = "mpg,cyl\nMazda,21,6\nFiat,32,4\n"
    first, last = (read_table(text.encode(), options).frame for options in get_options_for_each_choice(text))
    assert (first.mpg.tolist(), last.cyl.tolist()) == ([21, 32], [21, 32])


def test_short_rows_are_padded_and_noted():
    table = read_csv_text(HEADER + "Zed,5\n" + ROWS)
    assert table.frame.staff.isna().tolist() == [True] + [False] * 6
    assert "line 2" in table.notes[0]


def test_second_table_raises_question():
    text = HEADER + ROWS + "\ntown,area,shops\nLeeds,552,40\nYork,272,12\n"
    first, second = (read_table(text.encode(), options).frame for options in get_options_for_each_choice(text)[:2])
    assert (first.name.tolist(), second.town.tolist()) == (NAMES, ["Leeds", "York"])


def test_shuffled_index_is_read_as_text():
    assert read_csv_text(",x\n7,1.5\n2,2.5\n40,3\n").frame.Row.tolist() == ["7", "2", "40"]


def test_line_numbers_and_raw_cells_match_file():
    table = read_csv_text('a,b\n"two\nlines", $1.50 \n\nx,NA\n')
    assert table.lines().tolist() == [2, 5]
    assert table.cells().to_numpy().tolist() == [["two\nlines", " $1.50 "], ["x", "NA"]]


@pytest.mark.parametrize("row_count", [40, 30_000])
def test_ditto_and_inch_marks_do_not_merge_rows(row_count):
    names = [f"item {row}" for row in range(row_count)]
    middle = row_count // 2
    names[middle : middle + 7] = '"', '"', "lamp", '"Big Joe', "desk", "chair", 'TV 32"'
    lines = [f"{name},{row % 7}.5,{row}\n" for row, name in enumerate(names)]
    frame = read_table("".join(["item,size,stock\n", *lines]).encode()).frame
    assert frame["item"].tolist() == names
    assert frame["stock"].tolist() == list(range(row_count))


def test_multiline_cell_with_comma_is_one_cell():
    frame = read_table(b'rooms,address\n3,"1 Main St\nSpringfield, IL"\n4,Elm\n5,Oak\n').frame
    assert frame["address"].tolist() == ["1 Main St\nSpringfield, IL", "Elm", "Oak"]


def test_leading_total_is_skipped_when_most_columns_are_rates():
    lines = [f"District {n},{100 + 7 * n},{4 + n / 10},{78 + n / 5}" for n in range(8)]
    table = read_csv_text("\n".join(["Region,People,Jobless,Life", "All regions,996,4.4,78.7", *lines]))
    assert table.frame["People"].sum() == 996
    assert "totals row" in table.summary
