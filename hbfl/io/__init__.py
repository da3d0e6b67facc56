"""Files, tables, downloads and user errors. Never imports torch."""

from hbfl.io.errors import Diverged, UserError
from hbfl.io.provenance import digest_file, digest_texts
from hbfl.io.reading import read_lines, read_text
from hbfl.io.writing import PROGRESS, check_output, write_bytes, write_lines, write_text

__all__ = ["Diverged", "UserError", "digest_file", "digest_texts", "read_lines", "read_text"]
__all__ += ["PROGRESS", "check_output", "write_bytes", "write_lines", "write_text"]
