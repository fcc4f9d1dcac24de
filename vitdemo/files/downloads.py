"""What all downloads share: how they report progress, and how their failures are put into words.

The downloads themselves are made by the Hub's client (`loading/hub.py`) and by torchvision (`data/published_sets.py`).
"""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vitdemo.errors import DiskError, DownloadError, InputError

Progress = Callable[[int, int], None]  # called with the bytes so far and the bytes in all
_DISK_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.ENOTDIR, errno.EEXIST}
_CAUSES = {  # by the name of the error's class, so that this module need not import the HTTP library
    "GatedRepoError": "it is gated. Accept its terms on its page on the Hub, then log in with “hf auth login”",
    "RepositoryNotFoundError": "the Hub has no public model of that name. Check the spelling, or, if it is private, "
    "log in with “hf auth login”",
    "RevisionNotFoundError": "it has no such branch, tag or commit",
    "OfflineModeIsEnabled": "HF_HUB_OFFLINE is set",
    "ConnectError": "there is no connection",
    "ConnectTimeout": "there is no connection",
    "ReadTimeout": "the server does not answer",
    "ReadError": "the connection was cut",
    "RemoteProtocolError": "the connection was cut",
}


@contextmanager
def downloading(what: str, cache: Path) -> Iterator[None]:
    """Turns a library's failure into a DownloadError, or into a DiskError if the `cache` folder is at fault."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the network, the server and the library each fail in their own way
        if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
            raise DiskError(f"Cannot write {what} to {cache}: {error.strerror}.") from error
        raise DownloadError(f"Could not download {what}: {cause(error)}.") from error


def cause(error: BaseException) -> str:
    """Says why a request failed. The Hub's client wraps the real reason in general advice, so this unwraps it."""
    if known := _CAUSES.get(type(error).__name__):
        return known
    if (response := getattr(error, "response", None)) is not None:
        return f"{response.url.host} answered {response.status_code} {response.reason_phrase}"
    return cause(error.__cause__) if error.__cause__ else " ".join(str(error).split())[:300].rstrip(".")
