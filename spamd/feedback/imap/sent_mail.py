"""Learning from the Sent folder whom the user writes to. Only new messages' headers are fetched."""

from collections.abc import Callable, Iterator

from spamd.feedback.imap.scan import HEADER, Progress, text_of
from spamd.feedback.imap.session import Session

_NEWEST = 20_000  # of a folder
_HEADERS_AT_ONCE = 250

Place = tuple[int, int]  # a folder's UIDVALIDITY, and the first UID that has not been read


def read_sent(
    session: Session,
    name: str,
    place: Place | None,
    learn: Callable[[Iterator[bytes]], object],
    progress: Progress,
) -> Place:
    """Returns where the next run starts. Reading a message twice does no harm."""
    validity, next_uid, *_ = session.stamp(name)
    first = place[1] if place and place[0] == validity else 1
    if next_uid and first >= next_uid:
        return validity, first
    if (older := session.examine(name, validity) - _NEWEST) > 0:
        first = max([first, *session.search(str(older + 1))])
    uids = sorted(uid for uid in session.search("UID", f"{first}:*", "UNDRAFT") if uid >= first)

    def headers() -> Iterator[bytes]:
        for start in range(0, len(uids), _HEADERS_AT_ONCE):
            progress(f"Looking at {name}", start, len(uids))
            for _, fetched in session.fetch(uids[start : start + _HEADERS_AT_ONCE], HEADER):
                yield text_of(fetched)

    learn(headers())
    return validity, max(next_uid, uids[-1] + 1 if uids else first)
