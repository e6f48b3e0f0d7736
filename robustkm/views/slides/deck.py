"""Wrappers of python-pptx for a themed deck and the text, panels and shapes on its slides."""

import io
import re
from collections.abc import Sequence
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pptx import Presentation
from pptx.dml.color import RGBColor
from pptx.enum.shapes import MSO_SHAPE
from pptx.enum.text import MSO_ANCHOR, MSO_AUTO_SIZE, PP_ALIGN
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.util import Pt

from robustkm.views.formatting import truncate_text
from robustkm.views.palette import ACCENT_COLOUR, PALETTE
from robustkm.views.slides.text_fitting import (
    PARAGRAPH_SPACING,
    SlideRect,
    find_fitting_font_size,
    to_single_line,
    truncate_to_fit,
)

TEXT_COLOUR, MUTED_COLOUR, BORDER_COLOUR, PANEL_COLOUR = "#1B2230", "#5B6575", "#DADFE8", "#F3F5F9"
BODY_RECT = SlideRect(48, 124, 864, 352)
_TITLE_RECT, _SUBTITLE_RECT = SlideRect(48, 26, 864, 46), SlideRect(48, 74, 864, 42)
_FOOTNOTE_RECT = SlideRect(48, 482, 864, 26)
_FOOTER_RECT, _SLIDE_NUMBER_RECT = SlideRect(48, 512, 780, 18), SlideRect(852, 512, 60, 18)
_TRUNCATION_SUFFIX = "… (see the notes)"


class SlideParagraph(NamedTuple):
    """The text and style of one paragraph."""

    text: str
    colour: str = TEXT_COLOUR
    bold: bool = False
    font_scale: float = 1  # font size multiplier, for a number that fits on one line


class Slide:
    """A slide whose text is fitted to its shapes."""

    def __init__(self, slide: Any) -> None:
        self._slide, self.shapes = slide, slide.shapes

    def add_text(self, rect: SlideRect, font_size: int, *paragraphs: SlideParagraph) -> None:
        if paragraphs := tuple(paragraph for paragraph in paragraphs if paragraph.text):
            self._fit_text(self.shapes.add_textbox(*to_pptx_lengths(rect)), rect, font_size, paragraphs)

    def set_title(self, text: str, rect: SlideRect, font_size: int) -> None:
        _set_shape_bounds(self.shapes.title, rect)
        self._fit_text(self.shapes.title, rect, font_size, [SlideParagraph(text, bold=True)])
        self.shapes.title.text_frame.vertical_anchor = MSO_ANCHOR.BOTTOM

    def add_panel(self, rect: SlideRect, colour: str, font_size: int, *paragraphs: SlideParagraph) -> None:
        """Add `paragraphs` on a grey panel with a left border in `colour`."""
        self._fit_text(self.add_rectangle(rect, PANEL_COLOUR), rect, font_size, paragraphs, margins=(16, 10))
        self.add_rectangle(rect._replace(width=4), colour)

    def add_rectangle(self, rect: SlideRect, colour: str) -> Any:
        shape = self.shapes.add_shape(MSO_SHAPE.RECTANGLE, *to_pptx_lengths(rect))
        shape.element.remove(shape.element.xpath("p:style")[0])  # removes the theme's shadow and outline
        set_solid_fill(shape.fill, colour)
        return shape

    def add_footnote(self, text: str) -> None:
        self.add_text(_FOOTNOTE_RECT, 10, SlideParagraph(text, MUTED_COLOUR))

    def append_speaker_note(self, text: str) -> None:
        frame = self._slide.notes_slide.notes_text_frame
        frame.text = f"{frame.text}\n{to_single_line(text)}".strip()

    def _fit_text(
        self,
        shape: Any,
        rect: SlideRect,
        font_size: int,
        paragraphs: Sequence[SlideParagraph],
        margins: tuple[int, int] = (0, 0),
    ) -> None:
        """Write `paragraphs` into `shape`, reducing `font_size` until they fit.

        Text that still overflows is truncated, and is added in full to the speaker notes.
        """
        frame, text_rect = shape.text_frame, rect.inset(*margins)
        frame.word_wrap, frame.auto_size = True, MSO_AUTO_SIZE.NONE
        frame.vertical_anchor = MSO_ANCHOR.TOP
        frame.margin_left = frame.margin_right = Pt(margins[0])
        frame.margin_top = frame.margin_bottom = Pt(margins[1])
        texts = [to_single_line(paragraph.text) for paragraph in paragraphs]
        text_rect = text_rect.inset(0, sum(paragraph.font_scale - 1 for paragraph in paragraphs) * font_size * 0.6)
        font_size = find_fitting_font_size(texts, text_rect, font_size)
        visible_texts = truncate_to_fit(texts, font_size, text_rect, _TRUNCATION_SUFFIX)
        write_paragraphs(
            frame,
            [paragraph._replace(text=text) for paragraph, text in zip(paragraphs, visible_texts, strict=True)],
            font_size,
        )
        for text in texts:
            if text not in visible_texts:
                self.append_speaker_note(text)


class Deck:
    """A 16:9 presentation with the project's theme."""

    def __init__(self, title: str, source: str) -> None:
        self._presentation: Any = Presentation()
        self._presentation.slide_width, self._presentation.slide_height = Pt(960), Pt(540)
        self._presentation.element.sldSz.attrib.pop("type", None)  # the template declares 4:3
        properties = self._presentation.core_properties
        properties.title, properties.comments = truncate_text(to_single_line(title), 200), ""
        properties.author = properties.last_modified_by = "robustkm"
        properties.created = properties.modified = datetime.now(UTC)
        self._source = truncate_text(to_single_line(source), 100)
        self._layout = _apply_theme(self._presentation)

    def add_blank_slide(self) -> Slide:
        return Slide(self._presentation.slides.add_slide(self._layout))

    def add_content_slide(self, title: str, subtitle: str = "", colour: str = ACCENT_COLOUR) -> Slide:
        slide = self.add_blank_slide()
        slide.set_title(title, _TITLE_RECT, 28)
        slide.add_text(_SUBTITLE_RECT, 16, SlideParagraph(subtitle, MUTED_COLOUR))
        slide.add_rectangle(SlideRect(0, 0, 12, 540), colour)
        for shape in list(self._layout.placeholders)[-2:]:  # a new slide has no footer or slide number
            copy = deepcopy(shape.element)
            copy.xpath(".//p:cNvPr")[0].set(
                "id", str(max(existing_shape.shape_id for existing_shape in slide.shapes) + 1)
            )
            slide.shapes.element.append(copy)
        write_paragraphs(slide.shapes[-2].text_frame, [SlideParagraph(self._source, MUTED_COLOUR)], 10)
        return slide

    def to_bytes(self) -> bytes:
        self._presentation.save(buffer := io.BytesIO())
        return buffer.getvalue()


def write_paragraphs(frame: Any, paragraphs: Sequence[SlideParagraph], font_size: int) -> None:
    """Write `paragraphs`, left-aligned, into the python-pptx text `frame`."""
    for index, content in enumerate(paragraphs):
        paragraph = frame.add_paragraph() if index else frame.paragraphs[0]
        paragraph.space_before, paragraph.font.size = Pt(font_size * PARAGRAPH_SPACING if index else 0), Pt(font_size)
        paragraph.alignment = PP_ALIGN.LEFT
        run = paragraph.add_run()
        run.text = content.text or " "  # an empty cell would take the height of an 18-point font
        run.font.size, run.font.bold = Pt(round(font_size * content.font_scale)), content.bold
        run.font.color.rgb = to_rgb_colour(content.colour)


def to_rgb_colour(colour: str) -> RGBColor:
    return RGBColor.from_string(colour[1:])


def set_solid_fill(fill: Any, colour: str) -> None:
    fill.solid()
    fill.fore_color.rgb = to_rgb_colour(colour)


def to_pptx_lengths(rect: SlideRect) -> list[Pt]:
    return [Pt(length) for length in rect]


def _set_shape_bounds(shape: Any, rect: SlideRect) -> None:
    shape.left, shape.top, shape.width, shape.height = to_pptx_lengths(rect)


def _apply_theme(presentation: Any) -> Any:
    """Restyle the default 4:3 template of `presentation` and return its one remaining layout.

    Slides that the user adds later then match the generated ones.
    """
    master, title_layout = presentation.slide_master, presentation.slide_layouts.get_by_name("Title Only")
    for layout in list(presentation.slide_layouts):
        if layout != title_layout:
            presentation.slide_layouts.remove(layout)
    rects = _TITLE_RECT, BODY_RECT, _FOOTNOTE_RECT, _FOOTER_RECT, _SLIDE_NUMBER_RECT
    for shape, rect in zip(master.placeholders, rects, strict=True):
        _set_shape_bounds(shape, rect)
        shape.text_frame.margin_left = shape.text_frame.margin_right = 0
    for style in master.element.xpath(".//a:lvl1pPr[@algn='ctr']"):
        style.set("algn", "l")
    master.element.xpath(".//p:titleStyle//a:defRPr")[0].attrib.update({"sz": "2800", "b": "1"})
    for style in master.element.xpath(".//p:sp//a:defRPr"):
        style.set("sz", "1000")
    theme = master.part.part_related_by(RELATIONSHIP_TYPE.THEME)
    xml = theme.blob.decode().replace('"Calibri"', '"Arial"')
    for index, colour in enumerate(PALETTE[:6], 1):
        xml = re.sub(rf'(?<=<a:accent{index}><a:srgbClr val=")\w+', colour[1:], xml)
    theme.blob = xml.encode()
    return title_layout
