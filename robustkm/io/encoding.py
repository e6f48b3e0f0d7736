"""Detection of the text encoding, and conversion to UTF-8."""

import codecs
import re

import chardet

from robustkm.data.table import Choice, Question, ReadQuestion
from robustkm.errors import InputError
from robustkm.io.diagnostics import ReadDiagnostics
from robustkm.utils.text import format_quoted_list

ENCODINGS = {
    "utf-8": "Unicode (UTF-8)",
    "utf-16": "Unicode (UTF-16)",
    "cp1252": "Western European (Windows-1252)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic (Windows-1256)",
    "cp1257": "Baltic (Windows-1257)",
    "cp1258": "Vietnamese (Windows-1258)",
    "cp874": "Thai (Windows-874)",
    "cp932": "Japanese (Shift JIS)",
    "gb18030": "Simplified Chinese (GB18030)",
    "cp950": "Traditional Chinese (Big5)",
    "cp949": "Korean (Windows-949)",
    "mac-roman": "Western European (Mac)",
    "cp850": "Western European (MS-DOS)",
}
# Unicode comes last: a file that needs the question is rarely Unicode, and a select box defaults to its first choice.
_ENCODING_CHOICES = tuple(
    Choice(codec, ENCODINGS[codec]) for codec in sorted(ENCODINGS, key=lambda name: name.startswith("utf"))
)

# A table has too little prose to distinguish code pages, so cp1252 is the only one that the detector may return.
_DETECTABLE_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_BINARY_FILE_MESSAGE = (
    "This file holds binary data, not a table of text. Open it in the program that made it and save it as CSV or XLSX."
)


def convert_to_utf8(data: bytes, requested_encoding: str | None, diagnostics: ReadDiagnostics) -> tuple[bytes, str]:
    """Return `data` as UTF-8, and the name of its original codec.

    The encoding is detected unless `requested_encoding` is given. If it is detected as cp1252, a question is added to
    `diagnostics`.
    """
    if not requested_encoding and data.isascii() and b"\0" not in data:
        return data, "utf-8"
    byte_count = len(data)  # scan all bytes: one late non-ASCII character changes the result
    encoding = (
        requested_encoding
        or chardet.detect(data, max_bytes=byte_count, include_encodings=_DETECTABLE_ENCODINGS)["encoding"]
    )
    if encoding is None:
        raise InputError(_BINARY_FILE_MESSAGE)
    try:
        codec = codecs.lookup(encoding).name.removesuffix("-sig")
        text = data.decode(codec)
        data = (data if codec == "utf-8" else text.encode()).removeprefix(codecs.BOM_UTF8)
    except UnicodeError as error:
        cause = f"This file is not {ENCODINGS.get(codec, codec)} text"
        raise ReadQuestion(_build_encoding_question(f"{cause}, so its letters cannot be read.")) from error
    except (LookupError, ValueError) as error:
        raise ReadQuestion(_build_encoding_question(f'There is no encoding called "{requested_encoding}".')) from error
    if b"\0" in data:
        raise InputError(_BINARY_FILE_MESSAGE)
    if not requested_encoding and codec == "cp1252" and not text.isascii():
        words = re.findall(r'[^ \t\r\n,;|"]+', text[_find_first_non_ascii_line(text) :][:50_000])
        non_ascii_words = [word for word in dict.fromkeys(words) if not word.isascii()]
        cause = (
            "This file is not Unicode and does not say which code page it uses. "
            f"Read as Western European, it has {format_quoted_list(non_ascii_words[:4])}."
        )
        diagnostics.questions.append(_build_encoding_question(cause, "If that looks wrong, choose"))
    return data, codec


def _find_first_non_ascii_line(text: str) -> int:
    """Return the offset in `text` of the first line with a non-ASCII character."""
    return text.rfind("\n", 0, next(re.finditer(r"[^\x00-\x7f]", text)).start()) + 1


def _build_encoding_question(cause: str, instruction: str = "Choose") -> Question:
    return Question(f"{cause} {instruction} the encoding it was saved in.", "encoding", _ENCODING_CHOICES)
