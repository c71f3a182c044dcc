"""What a postmaster does in an emergency, through a real Postfix and Dovecot."""

import json
import re
import shutil
import subprocess
from email import message_from_bytes, policy

import dkim
import pytest

from testkit import dns, dovecot, files, postfix
from testkit.browser import Client, field
from testkit.moves import saved_moves
from testkit.office import ANNA, BEN, CLARA, POSTMASTER, office, snippet
from testkit.post import written
from testkit.scams import of_kind
from testkit.talk import Talk
from testkit.waiting import eventually, free_port

pytestmark = pytest.mark.skipif(
    not (postfix.AVAILABLE and dovecot.AVAILABLE), reason="needs Postfix, Dovecot, and root"
)
HOLD = {"name": "invoices", "if": {"subject": "invoice"}, "then": "hold"}


@pytest.fixture(scope="module", params=["milter", "before-queue"])
def site(request):
    with office(request.param, rules=[HOLD], attachments={"action": "hold"}) as site:
        yield site


def wave(number, host="pay-portal.example"):
    text = (
        f"Hello again, the minutes of our meeting on Tuesday are ready.\r\nhttps://{host}/{number}"
    )
    return written("Martin Hale <martin@hale.example>", f"Minutes {number}", text, number)


def id_of(site, *words):
    found = eventually(lambda: site.run("history", "--json", *words).splitlines())
    return json.loads(found[-1])["id"]


def signed_in(site, *words):
    link = site.run("link", *words).strip()
    client = Client(link)
    return client, field(client.get(link)[1], "nonce")


def test_a_wave_is_stopped_by_its_link_and_its_copies_are_taken_back(site):
    site.receive(wave(1), ANNA, CLARA)
    site.receive(wave(2), BEN)
    site.receive(wave(3, "hale.example"), BEN)
    first = id_of(site, "Minutes 1")
    site.run("train", "--user", CLARA, "--ham", first)
    rule = {"name": "wave", "if": {"link": "pay-portal.example"}, "then": "reject"}
    site.daemon.configure(rules=[HOLD, rule])
    id_of(site, "Minutes 3")
    tried = site.run("rules", "--try")
    assert "would have decided 3 recent" in tried and "known to be good mail: 1" in tried
    site.daemon.reload()
    assert site.receive(wave(4), ANNA).startswith(b"550")
    eventually(lambda: "wave: reject; 1 hit," in site.run("rules"))

    assert "stays: called good mail" in site.run("retract", first, status=64)
    site.run("retract", "--yes", first)
    junk = {user: len(site.having(b"Minutes", user, "Junk")) for user in (ANNA, BEN, CLARA)}
    assert junk == {ANNA: 1, BEN: 1, CLARA: 0} and site.having(b"Minutes 3", BEN)
    site.run("imap-train")
    site.run("retract", "--undo", first)
    assert site.having(b"Minutes 1", ANNA) and site.having(b"Minutes 2", BEN)
    site.run("imap-train")
    eventually(lambda: not saved_moves(site.daemon))
    assert "move" not in site.run("history", "--labels")

    with site.dovecot.client(BEN) as client:
        client.select_folder("INBOX")
        client.move(client.search(["SUBJECT", "Minutes 3"]), "Junk")
    eventually(lambda: "(move" in site.run("history", "Minutes 3"))


def test_the_page_tells_of_a_reported_campaign_and_retracts_it(site):
    site.receive(wave(5, "other.example"), ANNA)
    site.receive(wave(6, "other.example"), BEN)
    id_of(site, "Minutes 6")
    site.run("train", "--user", ANNA, "--spam", id := id_of(site, "Minutes 5"))
    admin, nonce = signed_in(site)
    assert f"/retract/{id}" in admin.get("/")[1]
    preview = admin.get(f"/retract/{id}")[1]
    assert "Minutes" not in preview and signed_in(site, BEN)[0].get(f"/retract/{id}")[0] == 403
    admin.get(f"/retract/{id}", nonce=nonce, shown=field(preview, "shown"))
    assert site.having(b"Minutes 6", BEN, "Junk") and f"/retract/{id}" not in admin.get("/")[1]


def test_a_held_invoice_is_released_from_the_digest_with_its_signature_intact(site):
    text = "Total: 12 €\r\n.\r\n..\r\nFrom here "
    invoice = written("a@shop.example", "Invoice 7,\r\n\tfolded  ", text, 7, "X-Spam-Flag: YES\r\n")
    invoice = dns.signed(invoice, "shop.example", canonicalize=(b"simple", b"simple"))
    assert site.receive(invoice, ANNA, BEN).startswith(b"250")
    held = [json.loads(line) for line in site.run("quarantine", "--json").splitlines()]
    assert [one["recipient"] for one in held] == [ANNA, BEN] and not site.having(b"Total", ANNA)
    id = id_of(site, "Invoice 7")

    site.run("digest")
    letter = message_from_bytes(site.wait_for(b"held until", ANNA)[0], policy=policy.default)
    link = re.search(rf"\S+mail={id}", letter.get_content())[0]
    page = (client := Client(link)).get(link)[1]
    form = {"nonce": field(page, "nonce"), "id": id, "learn": "yes"}
    assert "not held" in client.get("/release", recipient=BEN, **form)[1]
    assert f"Delivered to {ANNA}" in client.get("/release", **form)[1]
    assert "not held" in client.get("/release", **form)[1]
    [copy] = site.wait_for(b"Total", ANNA)
    key = dns._ed25519_key("shop.example")[1].encode()
    assert dkim.verify(copy, dnsfunc=lambda *_, **__: key) and b"reason=released" in copy
    assert f"ham by {ANNA}" in site.run("history", id) and not site.having(b"Total", BEN)

    assert site.run("release", id) == f"Delivered to {BEN}.\n" and site.wait_for(b"Total", BEN)
    assert "has left the quarantine" in site.run("release", id, status=66)


def test_held_mail_is_delivered_tagged_in_time_but_a_dangerous_file_waits(site):
    site.receive(files.carrying(("a.exe", files.PROGRAM), subject="Drawings"), CLARA)
    site.receive(written("a@shop.example", "Invoice 8", "Late", 8), CLARA)
    before = site.daemon.settings.get("quarantine", {})
    site.daemon.reload(quarantine=before | {"days": 0.00001})
    assert len(site.wait_for(b"Invoice 8", CLARA, "Junk")) == 1
    site.daemon.reload(quarantine=before)
    assert "It waits for you" in site.run("quarantine")
    (client, nonce), id = signed_in(site, CLARA), id_of(site, "Drawings")
    assert client.get("/release", nonce=nonce, id=id)[0] == 403
    site.run("quarantine", "--delete", id, "--yes")
    assert site.run("quarantine", "--user", CLARA) == "No mail is held.\n"


def test_a_hijacked_account_is_stopped_and_then_let_go(site):
    letters, scams = of_kind("personal", BEN), of_kind("scam", BEN)
    assert site.submit(letters[0], BEN, "victim@far.example").startswith(b"250")
    answers = [
        site.submit(scam, BEN, *(f"{n}-{k}@far.example" for k in range(40)))[:3]
        for n, scam in enumerate(scams[:25])
    ]
    assert 0 < answers.index(b"451") < 20 and set(answers[20:]) == {b"451"}
    assert site.submit(letters[1], ANNA, "friend@far.example").startswith(b"250")
    assert site.wait_for(b"outbound --resume ben@example.org", POSTMASTER)
    assert f"login={BEN}" in site.daemon.log and f"{BEN} sent spam" in site.run("status")
    assert "pyspamd_accounts_sending_spam 1" in signed_in(site)[0].get("/metrics")[1]
    assert not any(b"X-Pyspamd" in one.data for one in site.world.messages)
    assert re.search(r"Forgot [1-9]\d* correspondents", site.run("outbound", "--resume", BEN))
    assert site.submit(letters[2], BEN, "friend@far.example").startswith(b"250")


def test_entries_take_effect_without_a_reload(site):
    def action(number, user):
        site.receive(written("a@pest.example", f"Note {number}", "Hello", number), user)
        return site.daemon.wait_for_log(rf"action=(\w+).*to={user}.*\n\Z")[1]

    client, nonce = signed_in(site, ANNA)
    client.get("/lists", nonce=nonce, entry=" Pest.example ", list="deny")
    assert "names no sender" in client.get("/lists", nonce=nonce, entry="*.exe", list="deny")[1]
    site.run("deny", "--user", BEN, "a@pest.example")
    assert site.run("deny") == f"pest.example  for {ANNA}\na@pest.example  for {BEN}\n"
    assert [action(10, user) for user in (ANNA, BEN, CLARA)] == ["reject", "reject", "deliver"]
    site.run("deny", "--remove", "--user", ANNA, "@pest.example")
    site.run("allow", "--user", BEN, "a@pest.example")
    assert [action(11, user) for user in (ANNA, BEN)] == ["deliver", "deliver"]
    site.run("deny", "--remove", "pest.example", status=66)


def test_lmtp_holds_one_recipients_copy_and_delivers_the_others():
    with office("lmtp", rules=[HOLD | {"if": {"to": ANNA}}]) as site:
        site.receive(written("a@shop.example", "Note", "Hello", 1), ANNA, BEN)
        assert site.having(b"Hello", BEN) and not site.having(b"Hello", ANNA)
        site.run("release", id_of(site, "Note"))
        assert len(site.having(b"Hello", ANNA)) == len(site.having(b"Hello", BEN)) == 1


@pytest.mark.skipif(not shutil.which("opendkim"), reason="needs OpenDKIM")
def test_opendkim_signs_and_postscreen_greylists_beside_the_milter(tmp_path):
    private, record = dns._rsa_key()
    (key := tmp_path / "mail.private").write_bytes(private)
    signer, submission, outside = free_port(), free_port(), free_port()
    config = (postfix.SNIPPETS / "opendkim.conf").read_text().replace("8891", str(signer))
    config = re.sub(r"(?m)^(UserID|PidFile|Syslog).*\n", "", config) + "RequireSafeKeys no\n"
    (tmp_path / "opendkim.conf").write_text(config.replace("/etc/dkimkeys/mail.private", str(key)))
    master = snippet("sign-and-greylist", smtp=outside, submission=submission)
    master = master.replace("8891", str(signer))
    with (
        subprocess.Popen(["opendkim", "-f", "-x", tmp_path / "opendkim.conf"]) as opendkim,
        office("milter", master=master) as site,
    ):
        try:
            site.submission = submission
            assert site.submit(of_kind("personal", ANNA)[0], ANNA, "a@far.example")[:3] == b"250"
            [sent] = eventually(lambda: site.world.messages)
            assert dkim.verify(sent.data, dnsfunc=lambda *_, **__: record.encode())
            answers = []
            for _ in range(2):
                with Talk(outside, postfix.OUTSIDE) as talk:
                    answers.append(talk.send(wave(1), recipients=[b"TO:<anna@example.org>"])[:3])
                eventually(lambda: "PASS NEW" in site.postfix.log)
            assert answers == [b"450", b"250"] and site.wait_for(b"X-Pyspamd-Result", ANNA)
        finally:
            opendkim.kill()
