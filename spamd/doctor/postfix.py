"""Postfix's settings against ours: loops, bounces after the queue, sizes, and our own mail."""

import os
from pathlib import Path

from spamd.config import Listener, Settings
from spamd.config.endpoints import MailServer, parse_address, parse_next_hop
from spamd.doctor.access import find_user, obstacle
from spamd.doctor.addresses import same_place
from spamd.doctor.findings import Finding, Findings, ok, problem, warning
from spamd.doctor.postconf import Postfix, Route, Service
from spamd.protocols.admission import Admission

_HEADER_ROOM = 2000  # for our headers, and Postfix's second Received
_SUBMISSION = ("submission", "submissions", "smtps", "587", "465")
_RESTRICTIONS = ("client", "helo", "sender", "data", "end_of_data")
_CONTENT_CHECKS = ("header_checks", "mime_header_checks", "body_checks")

Links = list[tuple[Route, Listener]]


def check_postfix(settings: Settings, folder: Path | None) -> Findings:
    postfix = Postfix(folder)
    routes = list(postfix.routes())
    listeners = {parse_address(listener.address): listener for listener in settings.listeners}
    links = [
        (route, listener)
        for route in routes
        for address, listener in listeners.items()
        if same_place(route.address, address)
    ]
    for listener in settings.listeners:
        if listener.protocol != "spamc" and all(listener != used for _, used in links):
            yield from _unused(listener, routes, postfix)
    found: list[Finding] = []
    for route, listener in links:
        faults = [
            *_check_connection(route, listener, postfix),
            *_check_downtime(route, listener),
            *_check_refusing(route, listener),
            *_check_own_mail(route, listener),
            *_check_proxy(route),
            *_check_return(route, listener, postfix, links),
        ]
        found += faults or [ok(f"{route.source} leads to {listener.address} ({route.how}).")]
    yield from dict.fromkeys(found)  # several services can share one fault
    if links and settings.outbound.stop_spam:
        yield from _check_submission(postfix, links)


def _check_submission(postfix: Postfix, links: Links) -> Findings:
    guarded = [
        route.origin
        for route, listener in links
        if route.how in ("milter", "proxy") and not listener.shadow
    ]
    for service in postfix.services:
        if service.name.rpartition(":")[2] in _SUBMISSION and not any(
            one is service for one in guarded
        ):
            yield warning(
                f"Mail that users send through {service.name} does not pass pyspamd before the "
                "queue, so a hijacked account cannot be stopped.",
                "Add postfix-submission.cf.",
            )


def _unused(listener: Listener, routes: list[Route], postfix: Postfix) -> Findings:
    address = parse_address(listener.address)
    if isinstance(address, Path):
        jailed = Path(postfix.main["queue_directory"], *address.parts[1:])
        for route in routes:
            if route.address == jailed:
                yield problem(
                    f"{route.client.name} runs in a chroot, so {route.source} means {jailed}.",
                    "Use a TCP address, or put n in that service's chroot column in master.cf.",
                )
                return
    yield warning(
        f"No filter or transport setting of Postfix leads to {listener.address}.",
        "Add the snippet for your set-up. Ignore this if a transport map, an alias or another "
        "host sends mail there.",
    )


def _check_connection(route: Route, listener: Listener, postfix: Postfix) -> Findings:
    if route.protocol != listener.protocol:
        yield problem(
            f"{route.source} speaks {route.protocol} to {listener.address}, "
            f"which expects {listener.protocol}.",
            "Give that listener the keys that your snippet names.",
        )
    user = find_user(postfix.main["mail_owner"])
    if user and isinstance(route.address, Path):
        # Postfix's processes have left the folders above the queue behind them.
        closed = obstacle(user, route.address, os.W_OK)
        if closed and closed not in Path(postfix.main["queue_directory"]).parents:
            yield problem(
                f"{closed} is closed to the user {user.pw_name}.",
                f"usermod -aG {closed.group()} {user.pw_name}, and open it to that group.",
            )


def _check_downtime(route: Route, listener: Listener) -> Findings:
    if route.fails_open:
        return
    if listener.shadow:
        yield warning(
            f"Mail waits while the shadow listener {listener.address} is down.",
            "Use it as a milter with default_action=accept, as postfix-shadow.cf does.",
        )
    elif route.how == "milter" and route.client.name.rpartition(":")[2] in _SUBMISSION:
        yield warning(
            f"Users cannot send through {route.client.name} while pyspamd is down.",
            "Give that service the option that postfix-submission.cf has.",
        )


def _check_refusing(route: Route, listener: Listener) -> Findings:
    if not listener.reject or route.how in ("proxy", "milter"):
        return
    fix = f"Remove reject from {listener.address}, or filter before the queue."
    if _names_the_client(route, listener):  # and the queue ID, by which we know not to refuse
        yield warning(f"{route.source} comes after the queue, so reject has no effect.", fix)
    else:
        yield problem(
            f"{route.source} comes after the queue, so refused spam bounces to forged senders.", fix
        )


def _check_own_mail(route: Route, listener: Listener) -> Findings:
    if listener.submission:
        if not route.origin or route.origin.name in ("smtp", "smtpd"):
            yield problem(
                f"{route.source} sends outside mail to a submission listener, which scores none.",
                f"Remove submission from {listener.address}.",
            )
    elif route.how != "milter" and not _names_the_client(route, listener):
        option = f"-o {route.protocol}_send_xforward_command=yes"
        fix = "Put Postfix's address in xforward_clients."
        if route.how != "proxy":
            fix = f"Give {route.client.name} {option} in master.cf. {fix}"
        yield warning(
            f"{listener.address} is not told who sent the mail, so it scores your own users' too.",
            fix,
        )


def _names_the_client(route: Route, listener: Listener) -> bool:
    """Whether Postfix sends XFORWARD, and we believe it."""
    sends = route.client.settings[f"{route.protocol}_send_xforward_command"].lower() == "yes"
    # On one host, a connection comes from the address to which it goes.
    peer = "" if isinstance(route.address, Path) else route.address.host
    try:
        return (sends or route.how == "proxy") and Admission(listener).trusts(peer)
    except ValueError:  # a host's name, which could be any address
        return sends


def _check_proxy(route: Route) -> Findings:
    service = route.client
    if route.how != "proxy":
        return
    if "speed_adjust" in service.words("smtpd_proxy_options"):
        yield warning(
            "With speed_adjust, one refused recipient fails the message for all.",
            f"Add -o smtpd_proxy_options= to {service.name} in master.cf.",
        )
    if service.words("smtpd_milters") and not service.skips("milters"):
        yield warning(
            f"The milters of {service.name} see no message content in front of a proxy.",
            "Use pyspamd as a milter too, or after the queue.",
        )


def _check_return(route: Route, listener: Listener, postfix: Postfix, links: Links) -> Findings:
    """The service to which filtered mail comes back."""
    hop = parse_next_hop(listener.next_hop) if listener.next_hop else None
    if not isinstance(hop, MailServer) or not (back := postfix.server_at(hop.address)):
        return
    for again, target in links:
        if target == listener and (again.origin is back or again.how == "delivery"):
            fix = "Make next_hop the mailbox server, not Postfix."
            if again.origin:
                fix = (
                    f"Make next_hop the snippet's return service, and give that service "
                    f"-o {again.source.split()[0]}= in master.cf."
                )
            yield problem(f"Mail loops: {again.source} sends filtered mail to pyspamd again.", fix)
            return
    if route.origin:
        yield from _check_sizes(route, route.origin, back, postfix)
    if route.how == "content filter" and (refusers := _refusers(back, postfix)):
        yield warning(
            f"{back.name} applies {', '.join(refusers)} after the queue, where a refusal bounces.",
            "Give that service all the options that it has in postfix-after-queue.cf.",
        )


def _check_sizes(route: Route, front: Service, back: Service, postfix: Postfix) -> Findings:
    taken, returned = (_size_limit(service, postfix) for service in (front, back))
    if returned < taken + _HEADER_ROOM and returned != float("inf"):
        fate = "is refused" if route.how == "proxy" else "bounces"
        yield problem(
            f"{back.name} takes {returned:,.0f} bytes, which is too few for all that {front.name} "
            f"takes, plus headers. Mail near the limit {fate}.",
            f"Add -o message_size_limit=0 to {back.name}, and to a cleanup service of its own, "
            "as the snippet does.",
        )


def _size_limit(service: Service, postfix: Postfix) -> float:
    both = (service, postfix.cleanup_of(service))
    limits = (one.settings["message_size_limit"] for one in both)
    return min(int(limit) if limit.strip("0").isdecimal() else float("inf") for limit in limits)


def _refusers(back: Service, postfix: Postfix) -> list[str]:
    names = [f"smtpd_{stage}_restrictions" for stage in _RESTRICTIONS]
    names += [] if back.skips("milters") else ["smtpd_milters"]
    found = [name for name in names if _may_refuse(back.words(name))]
    if not back.skips("header_body_checks"):
        found += filter(postfix.cleanup_of(back).words, _CONTENT_CHECKS)
    return found


def _may_refuse(restrictions: list[str]) -> bool:
    return restrictions[:1] not in ([], ["permit"], ["permit_mynetworks"])
