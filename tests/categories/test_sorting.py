"""Filing mail teaches its folder, through a real Postfix and Dovecot."""

import json

import pytest

from testkit import dovecot, postfix
from testkit.folders import mail_of
from testkit.office import ANNA, BEN, office
from testkit.waiting import eventually

pytestmark = pytest.mark.skipif(
    not (postfix.AVAILABLE and dovecot.AVAILABLE), reason="needs Postfix, Dovecot, and root"
)
RECEIPTS = "Reçus"


def likeliest(site, kind):
    (path := site.daemon.folder / "probe.eml").write_bytes(mail_of(kind, 900))
    found = json.loads(site.run("check", "--json", "--user", ANNA, path))
    return found.get("filed") and found["category"], found.get("keywords")


def move(client, source, subject, target):
    client.select_folder(source)
    client.move(client.search(["SUBJECT", subject]), target)


def keywords(client, subject):
    client.select_folder("INBOX")
    [flags] = client.get_flags(client.search(["SUBJECT", subject])).values()
    return b"urgent" in flags


@pytest.mark.parametrize(("setup", "version"), [("lmtp", "2.3"), ("milter", "2.4")])
def test_dovecot_learns_moves_and_stars_and_files_the_next_ones(setup, version):
    with office(setup, version, categories={"enabled": True}) as site:
        with site.dovecot.client(ANNA) as client:
            for kind, folder in (("receipt", RECEIPTS), ("list", "Lists")):
                client.create_folder(folder)
                client.multiappend("INBOX", [mail_of(kind, number) for number in range(20)])
                move(client, "INBOX", "receipt" if kind == "receipt" else "patch", folder)
            eventually(
                lambda: likeliest(site, "list")[0] == "Lists", explain=lambda: site.daemon.log
            )
            site.receive(mail_of("receipt", 100), *[BEN] * (setup == "lmtp"), ANNA)
            for kind in ("list", "letter"):
                site.receive(mail_of(kind, 100), ANNA)
            assert site.having(b"order 100", ANNA, RECEIPTS) and site.having(b"Weekend", ANNA)
            assert site.having(b"patch 100", ANNA, "Lists")
            assert len(site.having(b"order 100", BEN)) == (setup == "lmtp")

            client.multiappend("INBOX", [mail_of("outage", number) for number in range(5)])
            client.select_folder("INBOX")
            client.add_flags(client.search(["SUBJECT", "Outage"]), ["\\Flagged", "\\Seen"])
            eventually(lambda: likeliest(site, "outage")[1])
            site.receive(mail_of("outage", 100), ANNA)
            assert keywords(client, "report 100") and not keywords(client, "Weekend")

            move(client, RECEIPTS, "receipt", "INBOX")
            eventually(lambda: not likeliest(site, "receipt")[0])
            site.receive(mail_of("receipt", 101), ANNA)
            client.delete_folder("Lists")
            site.receive(mail_of("list", 101), ANNA)
            assert site.having(b"order 101", ANNA) and site.having(b"patch 101", ANNA)
        assert "Traceback" not in site.daemon.log


def test_imap_filter_sorts_once_and_follows_a_rename():
    with office("milter") as site, site.dovecot.client(ANNA) as client:
        [account] = site.daemon.settings["imap"]["accounts"]
        imap = {"accounts": [account | {"filter": True}]}
        site.daemon.reload(categories={"enabled": True}, imap=imap)
        for kind, folder in (("receipt", RECEIPTS), ("list", "Lists")):
            client.create_folder(folder)
            client.multiappend(folder, [mail_of(kind, number) for number in range(25)])
        for number in range(6):
            client.append("INBOX", mail_of("outage", number), ["\\Flagged", "\\Seen"])
        assert "learned the folders of 56" in site.run("imap-train")
        new = [mail_of(kind, 100) for kind in ("receipt", "list", "letter", "outage")]
        client.multiappend("INBOX", new)
        assert "would sort 3" in site.run("imap-filter", "--dry-run")
        assert "sorted 3" in site.run("imap-filter")
        assert site.having(b"order 100", ANNA, RECEIPTS) and site.having(b"Weekend", ANNA)
        assert keywords(client, "report 100")

        move(client, "Lists", "patch 100", "INBOX")
        client.rename_folder(RECEIPTS, "Bills")
        site.run("imap-filter")
        assert site.having(b"patch 100", ANNA) and likeliest(site, "receipt")[0] == "Bills"
