"""Where a message's headers end. `pyspamd filter` loads this each time, so it imports nothing."""


def body_start(message: bytes) -> int | None:
    """As spamc finds it, when it puts the body behind the answer to HEADERS."""
    crlf = message.find(b"\r\n\r\n")
    lf = message.find(b"\n\n", 0, None if crlf < 0 else crlf + 1)
    return lf + 2 if lf >= 0 else crlf + 4 if crlf >= 0 else None


def header_block(message: bytes) -> bytes:
    return message[: body_start(message)]
