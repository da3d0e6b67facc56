"""Tables in and out of files, as spreadsheets and scripts really write them."""

from hbfl.io.tables.read import read_tables
from hbfl.io.tables.table import Table, column_key
from hbfl.io.tables.write import check_format, write_table

__all__ = ["Table", "check_format", "column_key", "read_tables", "write_table"]
