"""A real Postfix hands over signed and forged mail, in each of the shipped ways."""

import shutil
import smtplib
from contextlib import ExitStack

import pytest

from testkit import postfix as rig
from testkit.daemon import Daemon
from testkit.dns import signed
from testkit.letters import result, spam
from testkit.next_hop import NextHop
from tests.senders.mail import ANNA, BOB, CLIENT, STRANGER, proven, written

pytestmark = pytest.mark.skipif(not rig.AVAILABLE, reason="needs Postfix, and root")


@pytest.mark.parametrize("setup", ["milter", "before-queue", "after-queue"])
def test_only_what_is_truly_hers_is_allowed(setup, school, dns, tmp_path):
    for path in school.glob("mail.db*"):
        shutil.copy(path, tmp_path)
    senders = {"trusted_authserv_ids": ["mx.example.org"], "allow": ["anna@bergwerk.example"]}
    senders |= {"verify": True, "nameservers": [dns.address]}
    with ExitStack() as stack:
        mailboxes = stack.enter_context(NextHop())
        main = f"smtpd_authorized_xclient_hosts = {rig.OUTSIDE}\n"
        postfix = stack.enter_context(rig.Postfix(setup, mailboxes, main))
        next_hop = None if setup == "milter" else postfix.return_url
        stack.enter_context(Daemon(tmp_path, next_hop, postfix.listener, senders=senders))

        def verdict(message, client):
            mailboxes.messages.clear()
            with smtplib.SMTP("127.0.0.1", postfix.port, "client", 30, (rig.OUTSIDE, 0)) as smtp:
                if client:
                    assert smtp.docmd("XCLIENT", f"ADDR={client}")[0] == 220
                smtp.sendmail("anna@bergwerk.example", [BOB], message)
            mailboxes.wait_for(1)
            return result(mailboxes.messages[0].data)["verdict"]

        letter, form = written(ANNA, 1, spam), (b"simple", b"simple")
        assert verdict(letter, CLIENT) == "ham"  # by SPF
        assert verdict(signed(letter, "bergwerk.example", canonicalize=form), STRANGER) == "ham"
        # With results in our name, and a Received header that names her server.
        assert verdict(proven(ANNA, 2, spam), STRANGER) == "spam"
        assert verdict(proven(ANNA, 3, spam), None) == "spam"
