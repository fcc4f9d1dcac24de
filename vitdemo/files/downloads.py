"""The progress callback and the error messages that all downloads share.

The downloads themselves are made by the Hub's client (`loading/hub.py`) and by torchvision (`data/published_sets.py`).
"""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vitdemo.errors import DiskError, DownloadError, InputError

Progress = Callable[[int, int], None]  # It is called with the bytes received so far and the total.
_DISK_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.ENOTDIR, errno.EEXIST}


@contextmanager
def downloading(what: str, cache: Path) -> Iterator[None]:
    """Turns a library's failure into a DownloadError, or into a DiskError if the `cache` folder is at fault."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The network, the server and the library each raise their own kinds of error.
        if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
            raise DiskError(f"Cannot write {what} to {cache}: {error.strerror}.") from error
        raise DownloadError(f"Could not download {what}: {cause(error)}.") from error


def cause(error: BaseException) -> str:
    """Says why a request failed. The Hub's client wraps the real reason in general advice, so this unwraps it."""
    from huggingface_hub import errors
    from huggingface_hub.utils import httpx  # It is slow to import, and only a failure needs it here.

    match error:
        case errors.GatedRepoError():
            return "it is gated. Accept its terms on its page on the Hub, then log in with “hf auth login”"
        case errors.RepositoryNotFoundError():
            return (
                "the Hub has no public model of that name. Check the spelling, or, if it is private, "
                "log in with “hf auth login”"
            )
        case errors.RevisionNotFoundError():
            return "it has no such branch, tag or commit"
        case errors.OfflineModeIsEnabled():
            return "HF_HUB_OFFLINE is set"
        case httpx.ConnectError() | httpx.ConnectTimeout():
            return "there is no connection"
        case httpx.ReadTimeout():
            return "the server does not answer"
        case httpx.ReadError() | httpx.RemoteProtocolError():
            return "the connection was cut"
        case errors.HfHubHTTPError(response=response) | httpx.HTTPStatusError(response=response):
            return f"{response.url.host} answered {response.status_code} {response.reason_phrase}"
    return cause(error.__cause__) if error.__cause__ else " ".join(str(error).split())[:300].rstrip(".")
