"""The same mail gets the same stored decision, whichever way it comes."""

import pytest
from msgspec.structs import replace

from spamd.cli.app import run
from spamd.config import load_settings
from spamd.pipeline import Pipeline
from spamd.protocols.spamc_client import ask
from spamd.store.queries.search import Query
from testkit import dovecot, milter
from testkit.command import pyspamd_filter
from testkit.daemon import Daemon
from testkit.letters import ham, spam
from testkit.post import written
from testkit.talk import Talk, send
from testkit.waiting import eventually, free_port

pytestmark = pytest.mark.skipif(not dovecot.AVAILABLE, reason="needs root and Dovecot")

USER = "office@example.org"
HOP = (
    b"Received: from mail.example.net (mail.example.net [192.0.2.7])\r\n"
    b"\tby mx.example.org (Postfix) with ESMTP id 4ABC; Mon, 4 Jan 2027 09:00:00 +0000\r\n"
)
MAIL = {
    ("ham", "deliver", "score", ""): ham(1),
    ("spam", "tag", "score", ""): spam(1),
    ("spam", "tag", "deny-list", "senders.deny: pest.example"): written(
        "a@pest.example", "Hello", "We met last week."
    ),
}
WAYS = "smtp", "lmtp", "milter", "spamc", "filter", "imap-filter"


def test_every_entry_point_stores_the_same_decision(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PYSPAMD_IMAP_PASSWORD", dovecot.PASSWORD)
    ports = {protocol: free_port() for protocol in WAYS[:4]}
    listeners = [
        {"protocol": protocol, "address": f"127.0.0.1:{port}"}
        | ({"next_hop": "maildir:box"} if protocol.endswith("mtp") else {})
        for protocol, port in ports.items()
    ]
    daemon = Daemon(tmp_path, None, listeners=listeners, senders={"deny": ["pest.example"]})
    daemon.train(map(ham, range(100, 140)), map(spam, range(100, 140)))
    with daemon:
        for message in MAIL.values():
            assert send(ports["smtp"], HOP + message).startswith(b"250")
            with Talk(ports["lmtp"], hello=False) as talk:
                talk.say(b"LHLO client.example")
                assert talk.send(HOP + message).startswith(b"250")
            with milter.Mta(ports["milter"]) as mta:
                mta.sock.sendall(milter.client())
                assert mta.send(message)[-1] == b"c"
            ask(("127.0.0.1", ports["spamc"]), "HEADERS", HOP + message, USER)
    for message in MAIL.values():  # these two with no daemon
        assert pyspamd_filter(daemon.config, HOP + message, "--user", USER).returncode == 0
    with dovecot.Dovecot({USER: dovecot.PASSWORD}) as server, server.client(USER) as client:
        for message in MAIL.values():
            client.append("INBOX", HOP + message)
        assert run(["--config", str(daemon.config), "imap-filter", server.url(USER)]) == 0

    with Pipeline(load_settings(daemon.config)) as pipeline:
        stored = eventually(lambda: [one.delivery for one in pipeline.queries.history(Query())])
    assert len(stored) == len(WAYS) * len(MAIL)
    decisions = [one.decision for one in stored]
    for summary in MAIL:
        alike = [x for x in decisions if (x.verdict, x.action, x.reason, x.matched) == summary]
        assert len(alike) == len(WAYS), summary
        assert len({replace(one, log_odds=round(one.log_odds, 6)) for one in alike}) == 1
