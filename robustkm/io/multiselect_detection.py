"""Detection of columns whose cells, such as "1,4", are lists of option numbers and not decimals."""

import re

from robustkm.data.table import Choice, Question, ReadQuestion
from robustkm.io.grid import GridColumn, match_cells
from robustkm.settings import ReadOptions
from robustkm.settings.reading import ColumnKind
from robustkm.utils.text import format_quoted_list, quote_text

SAMPLE_ROW_COUNT = 2000
OPTION_NUMBERS_PATTERN = r"^\d\d?(?: ?[,;|] ?\d\d?| \d\d?)*$"


def detect_numeric_multiselect(columns: dict[str, GridColumn], options: ReadOptions) -> dict[str, ColumnKind]:
    """Return `options.read_as`, with "choices" added for the columns in which "1,4" is two options.

    Raises `ReadQuestion` if the cells could equally be decimals such as 1.4.
    """
    multiselect_names, ambiguous_names, example = [], [], ""
    for name, column in columns.items():
        head = column.text[:SAMPLE_ROW_COUNT]
        if name in (*options.read_as, *options.text_columns) or match_cells(head, r"\.|\d{3}").any():
            continue
        list_cells = head.filter(match_cells(head, OPTION_NUMBERS_PATTERN) & match_cells(head, r"\D")).to_pylist()
        selections = [[*map(int, re.findall(r"\d+", cell))] for cell in set(list_cells)]
        if len(selections) < 3 or match_cells(head, f"{OPTION_NUMBERS_PATTERN}|^$").mean() < 0.9:
            continue
        if any(len(set(selection)) < len(selection) for selection in selections):
            continue
        if not all(re.fullmatch(r"\d+,\d+", cell) for cell in list_cells):
            multiselect_names.append(name)
        elif (
            all(first < second for first, second in selections)
            and len({second for _, second in selections}) > 1
            and len(list_cells) > 5
        ):
            ambiguous_names.append(name)
            example = list_cells[0]
    read_as: dict[str, ColumnKind] = {**options.read_as, **dict.fromkeys(multiselect_names, "choices")}
    if ambiguous_names and options.decimal is None:
        text = (
            f"In {format_quoted_list(ambiguous_names)}, {quote_text(example)} could be two ticked options or a decimal."
        )
        choices = (
            Choice(
                read_as | dict.fromkeys(ambiguous_names, "choices"), "Two ticks: make a yes/no column for each option"
            ),
            Choice(",", f"A number: {example.replace(',', '.')}", "decimal"),
        )
        raise ReadQuestion(Question(f"{text} Say which.", "read_as", choices))
    return read_as
