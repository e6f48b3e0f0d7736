"""Native PowerPoint tables, with rows of equal height so that chart bars can align with them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pptx.enum.text import MSO_ANCHOR, PP_ALIGN
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.util import Pt

from robustkm.views.slides.deck import (
    BORDER_COLOUR,
    MUTED_COLOUR,
    TEXT_COLOUR,
    Slide,
    SlideParagraph,
    set_solid_fill,
    to_pptx_lengths,
    write_paragraphs,
)
from robustkm.views.slides.text_fitting import SlideRect, find_fitting_font_size, to_single_line, truncate_to_fit

_NO_STYLE_GUID = "{2D5ABB26-0587-4C30-8999-92F81FD0307C}"
_MAX_ROW_HEIGHT = 84
_CELL_MARGINS = 8, 2


class SlideTableCell(NamedTuple):
    text: str
    bold: bool = False
    fill: str = ""
    border_colour: str = ""  # of the left border of a row's first cell


class SlideTableHeader(NamedTuple):
    text: str
    relative_width: float
    is_numeric: bool = True


def add_table(
    slide: Slide,
    rect: SlideRect,
    headers: Sequence[SlideTableHeader],
    rows: Sequence[Sequence[SlideTableCell]],
    header_height: float = 30,
) -> SlideRect:
    """Add a table to `slide` within `rect` and return the rectangle of its body rows."""
    row_height = min(_MAX_ROW_HEIGHT, (rect.height - header_height) / len(rows))
    rect = rect._replace(height=header_height + row_height * len(rows))
    frame = slide.shapes.add_table(len(rows) + 1, len(headers), *to_pptx_lengths(rect))
    table, unit_width = frame.table, rect.width / sum(header.relative_width for header in headers)
    frame.element.xpath(".//a:tableStyleId")[0].text, table.horz_banding = _NO_STYLE_GUID, False
    for column, header in zip(table.columns, headers, strict=True):
        column.width = Pt(unit_width * header.relative_width)
    header_cells = [SlideTableCell(header.text, bold=True) for header in headers]
    for start, section_rows, section_row_height, max_font_size in (
        (0, [header_cells], header_height, 12),
        (1, rows, row_height, 15),
    ):
        cell_rects = [
            SlideRect(0, 0, unit_width * header.relative_width, section_row_height).inset(*_CELL_MARGINS)
            for header in headers
        ]
        for index in range(start, start + len(section_rows)):
            table.rows[index].height = Pt(section_row_height)
        for column_index, (header, cell_rect) in enumerate(zip(headers, cell_rects, strict=True)):
            texts = [to_single_line(row[column_index].text) for row in section_rows]
            is_single_line = start and header.is_numeric  # a number shrinks before it wraps
            target_rect = cell_rect._replace(height=min(cell_rect.height, 19)) if is_single_line else cell_rect
            font_size = min(find_fitting_font_size([text], target_rect, max_font_size) for text in texts)
            for row_index, (row, text) in enumerate(zip(section_rows, texts, strict=True), start):
                [visible_text] = truncate_to_fit([text], font_size, cell_rect)
                if visible_text != text:
                    slide.append_speaker_note(text)
                cell = table.cell(row_index, column_index)
                write_paragraphs(
                    cell.text_frame,
                    [SlideParagraph(visible_text, TEXT_COLOUR if row_index else MUTED_COLOUR, row[column_index].bold)],
                    font_size,
                )
                _style_cell(cell, row[column_index], header.is_numeric, is_header=not row_index)
    return rect._replace(top=rect.top + header_height, height=rect.height - header_height)


def _style_cell(cell: Any, content: SlideTableCell, is_numeric: bool, is_header: bool) -> None:
    cell.margin_left = cell.margin_right = Pt(_CELL_MARGINS[0])
    cell.margin_top = cell.margin_bottom = Pt(_CELL_MARGINS[1])
    cell.vertical_anchor = MSO_ANCHOR.BOTTOM if is_header else MSO_ANCHOR.MIDDLE
    cell.text_frame.paragraphs[0].alignment = PP_ALIGN.RIGHT if is_numeric else PP_ALIGN.LEFT
    if content.fill:
        set_solid_fill(cell.fill, content.fill)
    # python-pptx has no API for borders. They must come first in the cell properties, with the left border before the
    # bottom one.
    for side, colour, width in (
        ("B", MUTED_COLOUR if is_header else BORDER_COLOUR, 0.75),
        ("L", content.border_colour, 5),
    ):
        if colour:
            fill = f'<a:solidFill><a:srgbClr val="{colour[1:]}"/></a:solidFill>'
            line = f'<a:ln{side} {nsdecls("a")} w="{Pt(width)}">{fill}</a:ln{side}>'
            cell._tc.get_or_add_tcPr().insert(0, parse_xml(line))
