"""What a string looks like, apart from what it says: `Order 66` has the shape `Aaaaa 99`."""

import string

import cython
from cython import ssize_t

_SHAPES = bytes.maketrans(
    (string.digits + string.ascii_uppercase + string.ascii_lowercase).encode()
    + bytes(range(128, 256)),
    b"9" * 10 + b"A" * 26 + b"a" * 26 + b"x" * 128,
)


def shape(text: str) -> bytes:
    return text.encode().translate(_SHAPES)


def outline(text: str) -> bytes:
    """The shape with each run of letters and digits as one sign: `a.b@c.org` gives `w.w@w.w`."""
    shaped: bytes = shape(text)
    signs = bytearray(len(shaped))
    count: ssize_t = 0
    in_run: cython.bint = False
    for sign in shaped:
        continues, in_run = in_run, sign in b"9Aax"
        signs[count] = ord("w") if in_run else sign
        count += not (continues and in_run)
    return bytes(signs[:count])


def about(count: int) -> int:
    """Rounded down to a power of two, so that like sizes give one token."""
    return 1 << count.bit_length() >> 1
