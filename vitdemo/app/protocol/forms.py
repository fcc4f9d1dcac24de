"""Reads a multipart form with many files, without holding all of them in memory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from vitdemo.app import limits
from vitdemo.errors import InputError


class _Parser(MultiPartParser):
    """Starlette keeps each file of up to 1 MB in memory. Past a total, this parser keeps only very small files.

    Small files stay in memory because each file on disk stays open, and a process can often open only 1,024.
    """

    def on_part_begin(self) -> None:
        sizes = (file.size or 0 for _, file in self.items if isinstance(file, UploadFile))
        if sum(size for size in sizes if size <= MultiPartParser.spool_max_size) > limits.FORM_MEMORY:
            self.spool_max_size = 64 * 1024
        super().on_part_begin()


@asynccontextmanager
async def read_form(request: Request) -> AsyncIterator[FormData]:
    """Gives a form with at most one text field and any files. The files are deleted when the block ends."""
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        yield await request.form(max_fields=1)  # Such a form has no files.
        return
    try:
        form = await _Parser(request.headers, request.stream(), max_files=limits.TRAINING_FILES, max_fields=1).parse()
    except MultiPartException as error:
        raise InputError(error.message) from error
    try:
        yield form
    finally:
        await form.close()
