"""Every check in turn. One that cannot be made is a finding too, and the others go on."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from msgspec import Struct

from spamd.config import Settings, load_settings, places
from spamd.doctor import daemon, installation
from spamd.doctor.attachments import check_attachments
from spamd.doctor.dovecot import check_dovecot
from spamd.doctor.exim import check_exim, exim_program
from spamd.doctor.findings import Finding, Findings, problem, warning
from spamd.doctor.postfix import check_postfix
from spamd.doctor.programs import find
from spamd.doctor.quarantine import check_quarantine
from spamd.doctor.senders import check_passed_over, check_senders
from spamd.errors import ConfigError, PyspamdError
from spamd.pipeline import Pipeline

Topics = Iterator[tuple[str, Findings]]


class MailServers(Struct):
    """Where their configurations are. With none named, those that are installed are checked."""

    postfix: Path | None = None
    exim: Path | None = None
    dovecot: Path | None = None


def examine(
    named: Path | None, servers: MailServers, recipient: str
) -> Iterator[tuple[str, Finding]]:
    """Each finding, with its topic."""
    try:
        settings = load_settings(named)
    except ConfigError as error:
        yield "Configuration", problem(str(error), "Correct that; the other checks need the file.")
        return
    topics = (
        _own_topics(settings, places.find_config(named), recipient),
        _servers(settings, servers),
    )
    for topic, findings in chain(*topics):
        try:
            for finding in findings:
                yield topic, finding
        except (PyspamdError, OSError) as error:
            yield topic, _unchecked(error)


def _unchecked(error: Exception) -> Finding:
    return warning(f"This could not be checked: {error}", "Run this as root, or mend that.")


def _own_topics(settings: Settings, config: Path | None, recipient: str) -> Topics:
    yield "Installation", installation.check_build()
    yield "Configuration", installation.check_settings(settings, config)
    yield "Permissions", installation.check_permissions(settings, config)
    running = None
    try:
        with Pipeline(settings) as pipeline:
            status = pipeline.status()
    except (PyspamdError, OSError) as error:
        fix = "Mend that. Until the daemon can read it, mail passes unscored."
        denied = isinstance(error.__cause__ or error, PermissionError)  # to us, not to the daemon
        yield "Database", iter([_unchecked(error) if denied else problem(str(error), fix)])
    else:
        running = status.daemon_running
        yield "Database", installation.check_database(settings, status)
        yield "Allow lists", check_passed_over(settings)
        yield "Training", installation.check_training(settings, status)
    yield "Senders", check_senders(settings)
    yield "Attachments", check_attachments(settings)
    yield "Quarantine", check_quarantine(settings)
    yield "Next hops", daemon.check_next_hops(settings)
    yield "Listeners", daemon.check_listeners(settings, running, recipient)


def _servers(settings: Settings, servers: MailServers) -> Topics:
    unnamed = servers == MailServers()
    if servers.postfix or (unnamed and find("postconf")):
        yield "Postfix", check_postfix(settings, servers.postfix)
    if servers.exim or (unnamed and exim_program()):
        yield "Exim", check_exim(settings, servers.exim)
    if servers.dovecot or (unnamed and find("doveconf")):
        yield "Dovecot", check_dovecot(settings, servers.dovecot)
