"""Whether the listeners and their next hops answer, and what they make of a probe."""

import re
import smtplib
from pathlib import Path

from spamd.config import Listener, Settings
from spamd.config.endpoints import MailServer, Tcp, parse_next_hop
from spamd.config.load import socket_address
from spamd.doctor import probes
from spamd.doctor.findings import Finding, Findings, ok, problem, warning
from spamd.protocols.admission import Admission
from spamd.protocols.spamc_client import connect

_OUR_GREETING = re.compile(r" pyspamd [0-9a-f]{8}$")
_RESULT = re.compile(rb"(?m)^X-Pyspamd-Result: +(?:unscored; reason=)?([\w-]+)")
_START = "systemctl start pyspamd, or pyspamd serve"
_READ_LOG = "The daemon's log has the cause: journalctl -u pyspamd"
_RELOAD = "Reload the daemon. If that does not help, its log has the cause: journalctl -u pyspamd"


def check_listeners(settings: Settings, running: bool | None, recipient: str) -> Findings:
    """`running` is None if the database does not tell. With a recipient, mail is delivered."""
    if running is False:
        yield problem("The daemon is not running.", _START)
    for listener in settings.listeners:
        name = f"{listener.address} ({listener.protocol})"
        try:
            connect(socket_address(listener)).close()
        except PermissionError:
            yield warning(f"{name} is closed to you, so it is not checked.", "Run this as root.")
        except OSError as error:
            if running is not False:
                fix = _RELOAD if running else _START
                yield problem(f"Nothing listens on {name}: {_cause(error)}.", fix)
        else:
            if running is False:
                fix = "Stop that program, or give this listener another address."
                yield problem(f"Another program listens on {name}.", fix)
            else:
                yield _probe(listener, name, settings, recipient)


def _probe(listener: Listener, name: str, settings: Settings, recipient: str) -> Finding:
    address = socket_address(listener)
    if not Admission(listener).allows("" if isinstance(address, str) else address[0]):
        return ok(f"{name} is open. It gets no probe, as this host is not in allowed_clients.")
    try:
        if listener.next_hop:
            return _probe_relay(listener, name, recipient)
        through = probes.through_milter if listener.protocol == "milter" else probes.through_spamc
        # The test string is spam without the model, so only the plain message shows that it works.
        plain, spam = (_result(through(address, probes.letter(kind))) for kind in (False, True))
    except OSError as error:
        return problem(f"The probe did not get through {name}: {_cause(error)}.", _RELOAD)
    if plain in ("error", "deadline"):
        return problem(f"{name} left the probe unscored ({plain}).", _READ_LOG)
    due = "unmarked" if listener.submission else "pass-through" if settings.pass_through else "spam"
    if spam != due:
        return problem(f"{name} made {spam} of the test spam, where {due} was due.", _RELOAD)
    return ok(f"{name} answers, and the test spam came back as {spam}.")


def _result(headers: bytes) -> str:
    found = _RESULT.search(headers)
    return found[1].decode() if found else "unmarked"


def _probe_relay(listener: Listener, name: str, recipient: str) -> Finding:
    place = socket_address(listener)
    address = Path(place) if isinstance(place, str) else Tcp(*place)
    with probes.greeted(listener.protocol, address) as (client, greeting):
        if not _OUR_GREETING.search(greeting):
            raise ConnectionError(f"another program greeted it with {greeting[:200]}")
        probes.expect(client.mail(""))  # the null sender, so that nothing can bounce
        if not recipient:
            return ok(f"{name} answers, and reaches its next hop.")
        if (answer := client.rcpt(recipient))[0] >= 500:
            return problem(
                f"The next hop of {name} refuses {recipient}: {answer[1].decode('latin-1')}",
                "Give --to the address of a mailbox on this server.",
            )
        probes.expect(answer)
        answer = client.data(probes.letter(spam=True))
    if listener.reject and b"Refused as spam" in answer[1]:
        return ok(f"{name} refused the test spam.")
    return ok(f"{name} delivered the test spam to {recipient}: {probes.expect(answer)}")


def check_next_hops(settings: Settings) -> Findings:
    for url in dict.fromkeys(one.next_hop for one in settings.listeners if one.next_hop):
        if not isinstance(hop := parse_next_hop(url), MailServer):
            continue
        try:
            with probes.greeted(hop.protocol, hop.address) as (client, greeting):
                limit = client.esmtp_features.get("size", "").strip("0")
                size = f", and takes up to {client.esmtp_features['size']} bytes" if limit else ""
        except OSError as error:
            yield problem(
                f"{url} does not answer in {hop.protocol.upper()}: {_cause(error)}. Mail waits.",
                "Start that server, with the service from the snippet, or correct next_hop.",
            )
            continue
        if _OUR_GREETING.search(greeting):
            yield problem(
                f"{url} is pyspamd itself, so mail would loop.",
                "Make next_hop the port on which the mail server takes filtered mail back.",
            )
        else:
            yield ok(f"{url} answers{size}.")


def _cause(error: OSError) -> str:
    if isinstance(error, smtplib.SMTPResponseException):
        return f"it answered {error.smtp_code}"
    return error.strerror or str(error)
