"""The real app, with its two downloaders replaced so that no test reaches another host. Its arguments name models."""

import sys
import tempfile
import time
from pathlib import Path

from gradio import processing_utils

import vitdemo
from vitdemo.errors import DiskError
from vitdemo.loading import hub

NEVER_CACHED = "vit_base_patch32"
real_snapshot = hub.snapshot


def failing_snapshot(repository, progress=None, **options):
    if NEVER_CACHED not in repository:
        return real_snapshot(repository, progress, **options)
    for step in range(1, 7):
        time.sleep(0.2)
        progress(step * 50_000_000, 350_000_000)
    raise DiskError("Cannot write the weights: No space left on device.")


async def noted_download(url, *_, **__):
    Path(tempfile.gettempdir(), "fetched").write_text(url)
    raise OSError("stub")


if __name__ == "__main__":
    hub.snapshot = failing_snapshot
    assert processing_utils.async_ssrf_protected_download
    processing_utils.async_ssrf_protected_download = noted_download
    vitdemo.create_app(sys.argv[1:]).launch()
