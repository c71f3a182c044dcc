"""Mail as it stands once this site's server, mx.example.org, has taken it."""

from email.header import Header

from spamd.types import Envelope
from testkit import letters

ANNA = "Anna Berg <anna@bergwerk.example>"
BOB = "bob@example.org"
CLIENT, STRANGER, RELAY = "203.0.113.9", "198.51.100.66", "192.0.2.25"


def hop(address=CLIENT, by="mx.example.org", name="out.bergwerk.example", protocol="ESMTP"):
    source = f"{name} ({name} [{address}])"
    return f"Received: from {source}\r\n\tby {by} with {protocol} id 1A\r\n".encode()


def results(*clauses, host="mx.example.org"):
    return f"Authentication-Results: {host};\r\n\t{'; '.join(clauses) or 'none'}\r\n".encode()


def written(sender=ANNA, number=0, like=letters.ham, text=None, **headers):
    """As it leaves its author. Each keyword is a header."""
    head, _, body = like(number).partition(b"\r\n\r\n")
    name, bracket, address = sender.partition(" <")
    sender = sender if sender.isascii() else f"{Header(name).encode()}{bracket}{address}"
    fields = {"From": sender, "To": BOB} | {k.replace("_", "-"): v for k, v in headers.items()}
    lines = [f"{name}: {value}".encode() for name, value in fields.items()]
    lines += [
        line for line in head.split(b"\r\n") if line.partition(b":")[0].decode() not in fields
    ]
    return b"\r\n".join(lines) + b"\r\n\r\n" + (text.encode() if text else body)


def proven(sender=ANNA, *arguments, **keywords):
    domain = sender.rpartition("@")[2].rstrip(">")
    return results(f"dkim=pass header.d={domain}") + hop() + written(sender, *arguments, **keywords)


def forged(sender=ANNA, *arguments, **keywords):
    """With the results that the forger would like it to have."""
    domain = sender.rpartition("@")[2].rstrip(">")
    wish = results(f"dkim=pass header.d={domain}", f"dmarc=pass header.from={domain}")
    return (
        results()
        + hop(STRANGER, name="host.evil.example")
        + wish
        + written(sender, *arguments, **keywords)
    )


def sent_to(*addressees, sender=BOB, number=0, **headers):
    return written(sender, number, To=", ".join(addressees), **headers)


def to(*recipients, **keywords):
    return Envelope(recipients=recipients or (BOB,), **keywords)
