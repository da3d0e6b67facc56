"""From the WMT and IWSLT archives to plain text, one segment per line."""

import html
import re
import tarfile
from pathlib import Path

from hbfl.data.wmt_ted.remotes import Packed
from hbfl.io import UserError, write_lines

_DOCUMENT = re.compile(r'<doc [^>]*?docid="([^"]*)".*?</doc>', re.DOTALL | re.IGNORECASE)
_SEGMENT = re.compile(r'<seg id="(\d+)">(.*?)</seg>', re.DOTALL)
_TALK_METADATA = re.compile(r"\s*<(url|keywords|speaker|talkid|title|description)>")


def segments(markup: str) -> dict[tuple[str, str], str]:
    """Each segment's text by document and number. WMT's SGML is not valid XML."""
    return {
        (document[1], number): text.strip()
        for document in _DOCUMENT.finditer(markup)
        for number, text in _SEGMENT.findall(document[0])
    }


def plain_lines(name: str, text: str) -> list[str]:
    if name.endswith(".sgm"):
        return list(segments(text).values())
    if name.endswith(".xml"):
        return [html.unescape(line) for line in segments(text).values()]
    lines = text.removesuffix("\n").split("\n")
    if ".tags." in name:
        return [html.unescape(line).strip() for line in lines if not _TALK_METADATA.match(line)]
    return lines


def unpack(corpus: Packed, archive: Path, prefix: Path) -> None:
    """Write PREFIX.de and PREFIX.en, in one pass over the archive."""
    wanted = {corpus.german: "de", corpus.english: "en"}
    with tarfile.open(archive, "r|*") as tar:
        for member in tar:
            language = wanted.pop(member.name.removeprefix("./"), None)
            if language and (file := tar.extractfile(member)):
                lines = plain_lines(member.name, file.read().decode())
                write_lines(Path(f"{prefix}.{language}"), lines)
            if not wanted:
                return
    raise UserError(f"{archive} does not contain {min(wanted)}.")
