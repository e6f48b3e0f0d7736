"""Reading of a corrections file."""

import pytest

from robustkm import InputError, read_corrections, read_table
from robustkm.data.table import Correction

DATA = b"Name,Mass\na,3.755\nb,0.123456789012\nc,9999\nd,4100.5\n"


@pytest.mark.parametrize(
    "text",
    [
        "row,column,value,correction\n1,Mass,3.755,3755\n3,Mass,9999,blank\n4,Mass,4100.5,\n",
        "Correction;Row;Column;Value;score\r\nBLANK;3;Mass;9999;2,5\r\n;;;;\r\n3.755;1;Mass;3,755;1\r\n",
        'row,column,correction\n1,Mass,"3,755"\n3,Mass,blank\n',
    ],
)
def test_re_saved_file_gives_the_same_corrections(text):
    table = read_table(DATA, corrections=read_corrections(text.encode()))
    assert table.corrections == (Correction(0, "Mass", 3.755, 3755), Correction(2, "Mass", 9999, None))


def test_value_that_excel_rounded_still_marks_the_cell_as_right():
    corrections = read_corrections(b"row,column,value,correction\n2,Mass,0.123456789,0.123456789\n")
    assert read_table(DATA, corrections=corrections).corrections == (
        Correction(1, "Mass", 0.123456789012, 0.123456789012),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("row,column,correction\n1,Mass,5\n\n2,Mass,delete\n", "line 4 has .delete. as its correction"),
        ("row,column,correction\n0,Mass,5\n", "line 2 has .0. as its row"),
        ("row,column,correction\n1,Mass,3,5\n", "line 2 has more values"),
        ("row;column;correction\n1;Mass;3.755\n", "line 2 has .3.755. as its correction"),
        ("row,column,suggestion\n1,Mass,5\n", "no column called .correction."),
        ("", "corrections cannot be read"),
    ],
)
def test_invalid_file_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        read_corrections(text.encode())
