"""Location of the parts of an XLSX or XLSB workbook (Open Packaging Conventions).

The relationship files determine the locations; the usual file names are only a convention.
"""

import posixpath
from urllib.parse import unquote
from xml.etree import ElementTree
from zipfile import ZipFile


class OpcPackage:
    """The archive member names of a workbook's parts. A missing part is ""."""

    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        self._members = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        _, part_by_type = self._read_relationships("")
        self.workbook_part = (
            part_by_type.get("officeDocument")
            or self._resolve_part("xl", "workbook.xml")
            or self._resolve_part("xl", "workbook.bin")
        )
        self.is_binary = self.workbook_part.lower().endswith(".bin")
        self.part_by_relationship_id, part_by_type = self._read_relationships(self.workbook_part)
        directory, extension = posixpath.dirname(self.workbook_part), "bin" if self.is_binary else "xml"
        self.styles_part, self.shared_strings_part = (
            self._resolve_part(directory, f"{part_type}.{extension}") or part_by_type.get(part_type, "")
            for part_type in ("styles", "sharedStrings")
        )

    def _resolve_part(self, directory: str, target: str) -> str:
        path = posixpath.normpath(posixpath.join("/", directory, target)).lstrip("/").lower()
        return self._members.get(path) or self._members.get(unquote(path), "")

    def _read_relationships(self, part: str) -> tuple[dict[str, str], dict[str, str]]:
        """Return the parts that `part` refers to, by relationship ID and by relationship type."""
        directory, name = posixpath.split(part)
        by_id, by_type = {}, {}
        if relationships_part := self._resolve_part(directory, f"_rels/{name}.rels"):
            for relationship in ElementTree.fromstring(self.archive.read(relationships_part)):
                target = self._resolve_part(directory, relationship.get("Target", ""))
                by_id[relationship.get("Id", "")] = target
                by_type[relationship.get("Type", "").rpartition("/")[2]] = target
        return by_id, by_type
