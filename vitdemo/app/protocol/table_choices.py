"""A visitor's answers to the questions that the server has asked about a table of labels."""

from pydantic import Field

from vitdemo.app import limits
from vitdemo.app.protocol.parsing import Bounded
from vitdemo.data.table_options import TableLimits, TableOptions


class TableChoices(Bounded):
    table: str | None = None
    picture_column: str | None = None
    label_column: str | list[str] | None = Field(default=None, max_length=limits.REQUEST_LETTERS)
    split_column: str | None = None
    picture_folder: str | None = None  # It only chooses among the folders of the upload.

    def options(self, outputs: tuple[str, ...] = ()) -> TableOptions:
        within = TableLimits(limits.TABLE_FILES // limits.MB, limits.TABLE_ROWS, limits.TABLE_CELLS)
        return TableOptions(**self.model_dump(), outputs=outputs, limits=within)
