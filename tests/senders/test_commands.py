import pytest

from spamd.cli.app import run
from spamd.config import Listener, Senders, Settings, load_settings
from spamd.doctor.senders import check_passed_over, check_senders
from testkit.letters import spam
from tests.senders.mail import ANNA, BOB, proven, sent_to


def test_train_takes_sent_mail_and_explain_says_why_it_passes(site, tmp_path, capsys):
    site()
    config = ["--config", str(tmp_path / "pyspamd.yaml")]
    (tmp_path / "sent.eml").write_bytes(sent_to(ANNA))
    (tmp_path / "hers.eml").write_bytes(proven(like=spam))
    assert run([*config, "train", "--sent", str(tmp_path / "sent.eml")]) == 0
    assert run([*config, "explain", "--user", BOB, str(tmp_path / "hers.eml")]) == 0
    shown = capsys.readouterr().out
    assert "the addressees of 1 sent message." in shown and "hers.eml: ham" in shown
    assert "the From address is proven: dkim=pass bergwerk.example" in shown
    assert "someone whom the user writes to" in shown


def test_init_proposes_authentication(tmp_path, capsys):
    assert run(["--config", str(tmp_path / "new.yaml"), "init"]) == 0
    assert "senders.verify" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("senders", "level", "words"),
    [
        (Senders(), "ok", "senders.verify: true"),
        (Senders(allow=("192.0.2.1",)), "ok", "senders.verify: true"),
        (Senders(allow=("a.example",)), "warning", "never count"),
        (Senders(allow=("a.example",), verify=True), "ok", "checks SPF"),
        (Senders(trusted_authserv_ids=("mx",)), "warning", "forged_results_removed"),
        (Senders(trusted_authserv_ids=("mx",), forged_results_removed=True), "ok", "taken from mx"),
    ],
)
def test_doctor(tmp_path, senders, level, words):
    settings = Settings(database=tmp_path, senders=senders, listeners=(Listener("milter"),))
    *_, last = check_senders(settings)
    assert last.level == level and words in last.text + last.fix


@pytest.mark.parametrize(("code", "level"), [("127.0.0.2", "ok"), ("127.255.255.254", "problem")])
def test_doctor_asks_each_dns_list_whether_it_serves_this_site(tmp_path, dns, code, level):
    dns.add("2.0.0.127.bl.example", "A", code)
    senders = Senders(client_lists=("bl.example",), nameservers=(dns.address,))
    *_, last = check_senders(Settings(database=tmp_path, senders=senders))
    assert last.level == level and "bl.example" in last.text


def test_doctor_warns_of_an_allow_entry_that_was_made_by_command(tmp_path, capsys):
    def said(*arguments):
        run(["--config", str(tmp_path / "new.yaml"), *arguments])
        return "".join(capsys.readouterr())

    said("init")
    assert "Added 192.0.2.1 to the site's allow list" in said("allow", "192.0.2.1")
    settings = load_settings(tmp_path / "new.yaml")
    assert not list(check_passed_over(settings))
    assert "no effect yet" in said("allow", "example.net")
    [finding] = check_passed_over(settings)
    assert "never count" in finding.text
