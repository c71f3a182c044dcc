import json
import time
from pathlib import Path

import pytest

from spamd.categories.classifier import Guess
from spamd.categories.user_model import Sorting
from spamd.cli.app import run
from spamd.config import Settings, load_settings
from spamd.config.settings import Categories
from spamd.feedback.filing import add_category_labels, category_label
from spamd.mail.mime.encoded_words import decode_header
from spamd.marking.categories import category_fields, filed_as
from spamd.pipeline import Pipeline
from spamd.store.queries.categories import labels_of
from spamd.store.records import Undo
from spamd.training.edits import ChooseSorting, FileMessages
from spamd.training.maintenance import catch_up, edit
from spamd.types import Envelope, parsed
from testkit.browser import field
from testkit.folders import mail_of
from tests.store.conftest import hosts, postgres, url  # noqa: F401
from tests.web.rig import ANNA, BOB, Page, words


@pytest.fixture
def pyspamd(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("pyspamd.yaml").write_text("database: mail.db")

    def pyspamd(*arguments, status=0):
        assert run(["--config", "pyspamd.yaml", *arguments]) == status
        return capsys.readouterr().out

    return pyspamd


def saved(kind, numbers):
    paths = [Path(f"{kind}{number}.eml") for number in numbers]
    for path, number in zip(paths, numbers, strict=True):
        path.write_bytes(mail_of(kind, number))
    return list(map(str, paths))


def teach(pyspamd, name, kind, count=20):
    return pyspamd("train", "--user", ANNA, "--category", name, *saved(kind, range(count)))


def check(pyspamd, kind, user=ANNA):
    return json.loads(pyspamd("check", "--json", "--user", user, *saved(kind, [500])))


def test_it_suggests_from_the_third_message_and_moves_only_on_a_record(pyspamd):
    assert "category" not in check(pyspamd, "receipt")
    teach(pyspamd, "Receipts", "receipt", 2)
    teach(pyspamd, "Lists", "list", 2)
    found = check(pyspamd, "receipt")
    assert (found["category"], found["filed"]) == ("Receipts", False)
    teach(pyspamd, "Receipts", "receipt")
    teach(pyspamd, "Lists", "list")
    teach(pyspamd, "Family", "letter", 2)
    assert check(pyspamd, "receipt")["filed"] and check(pyspamd, "list")["filed"]
    assert check(pyspamd, "letter")["category"] == "Family"
    assert not check(pyspamd, "outage")["filed"]
    assert "category" not in check(pyspamd, "receipt", BOB)
    assert "likeliest folder is Lists" in pyspamd("explain", "--user", ANNA, "list500.eml")


def test_a_user_who_files_at_random_has_nothing_moved(pyspamd):
    for name, start in (("One", 0), ("Two", 40)):
        paths = saved("receipt", range(start, start + 40))
        pyspamd("train", "--user", ANNA, "--category", name, *paths)
    assert not check(pyspamd, "receipt")["filed"]


@pytest.mark.parametrize("name", ["Trash", "Junk", "Sent", "Shared/team", "a\nb", "x" * 201])
def test_some_folders_are_no_category(pyspamd, name):
    pyspamd("train", "--user", ANNA, "--category", name, *saved("list", [1]), status=64)


def test_labels_are_undone_backed_up_and_erased(pyspamd):
    teach(pyspamd, "Receipts", "receipt")
    teach(pyspamd, "Lists", "list")
    pyspamd("backup", "copy")
    teach(pyspamd, "Wrong", "receipt")
    assert check(pyspamd, "receipt")["category"] == "Wrong"
    pyspamd("undo", "--yes", "--user", ANNA)
    assert "category" not in check(pyspamd, "receipt")
    pyspamd("restore", "--yes", "copy")
    assert check(pyspamd, "receipt")["category"] == "Receipts"
    pyspamd("erase", "--yes", ANNA)
    assert not list(Path("mail.db.categories").iterdir())
    assert b"Receipts" not in Path("mail.db").read_bytes()


def test_the_header_is_only_on_a_copy_for_one_user_and_trouble_only_loses_it(pyspamd):
    teach(pyspamd, "Receipts", "receipt", 40)
    forged = b"X-Pyspamd-Folder: Secret\r\n" + mail_of("receipt", 500)

    def marked(*recipients, own=False):
        with Pipeline(load_settings(Path("pyspamd.yaml"))) as pipeline:
            result = pipeline.decide(Envelope(recipients=recipients, own=own), forged)
            return pipeline.marks(result).apply(forged)

    assert b"X-Pyspamd-Folder: Receipts" in marked(ANNA) and b"Secret" not in marked(ANNA)
    assert b"-Folder" not in marked(ANNA, BOB) + marked(ANNA, own=True)
    [model] = Path("mail.db.categories").iterdir()
    model.unlink()
    model.write_bytes(b"damaged")
    assert b"-Folder" not in marked(ANNA) and b"X-Pyspamd-Result: ham" in marked(ANNA)


@pytest.mark.parametrize("name", ["Plain one", 'Re"çus"; ${1}', " =?utf-8?q?x?="])
def test_a_folders_name_stays_text(name):
    fields = category_fields(Sorting(Guess(name, 0.99, True)))
    value = dict(fields)["X-Pyspamd-Folder"]
    assert value.isascii() and decode_header(value).strip() == name.strip()
    assert filed_as(f"X-Pyspamd-Folder: {value}\r\n".encode(), name)


def test_our_own_filing_is_weak_until_it_is_seen(pyspamd):
    settings = load_settings(Path("pyspamd.yaml"))
    ours = b"X-Pyspamd-Folder: Lists\r\n" + mail_of("list", 1)
    for folder, seen, weak in (
        ("Lists", False, True),
        ("Lists", True, False),
        ("Other", False, False),
    ):
        add_category_labels(settings, ANNA, [category_label(ours, folder, [], seen)])
        with Pipeline(settings) as pipeline, pipeline.queries.opened() as db:
            assert [(one.folder, one.weak) for one in labels_of(db, ANNA)] == [(folder, weak)]


def test_a_whole_account_teaches_its_folders_and_stars(pyspamd):
    Path("pyspamd.yaml").write_text("database: mail.db\ncategories: {enabled: true}")
    for folder, kind, flags in ((".Lists", "list", "S"), ("", "letter", "S"), ("", "outage", "FS")):
        for part in ("cur", "new", "tmp"):
            Path("Maildir", folder, part).mkdir(parents=True, exist_ok=True)
        for number in range(25):
            Path("Maildir", folder, f"cur/{kind}{number}:2,{flags}").write_bytes(
                mail_of(kind, number)
            )
    pyspamd("train", "--user", ANNA, "--account", "Maildir")
    assert check(pyspamd, "list")["filed"] and check(pyspamd, "outage")["keywords"] == ["urgent"]
    letter = check(pyspamd, "letter")
    assert (letter["category"], letter["filed"], letter.get("keywords")) == ("INBOX", False, None)


def test_evaluate_guesses_each_message_before_it_learns_it(pyspamd):
    lines = [f"{kind} {saved(kind, [n])[0]}" for n in range(30) for kind in ("list", "receipt")]
    Path("index").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    figures = json.loads(pyspamd("evaluate", "index", "--categories", "--json", "--results", "out"))
    results = [line.split() for line in Path("out").read_text().splitlines()]
    assert results[0] == ["list", "-", "0.0000", "left"] and results[1][:2] == ["receipt", "list"]
    assert figures["right"] >= 55 and 20 < figures["moved"] == figures["moved_right"] < 43


def test_the_page_turns_it_on_suggests_and_groups(pyspamd):
    teach(pyspamd, "<b>Lists", "list", 4)
    teach(pyspamd, "Receipts", "receipt", 4)
    page = Page(Path.cwd())
    [id] = page.deliver([mail_of("receipt", 50)], ANNA)
    anna = page.visitor(ANNA)
    text = anna.read("/folders")
    assert field(text, "id") == id and '"Receipts" selected' in text and "<b>Lists" not in text
    assert "patch" in text and "Receipts" not in page.visitor(BOB).read("/folders")
    assert page.visitor(BOB).post("/file", id=id, category="Mine").status_code == 404
    assert "5 messages" in words(anna.post("/file", id=id, category="Receipts").text)
    assert ">Receipts</h2>" in anna.read("/mail?grouped=on")
    anna.post("/folders", precision="0.9")
    assert "category" not in check(pyspamd, "receipt")


def test_undo_since_puts_the_earlier_folder_back(pyspamd):
    teach(pyspamd, "Receipts", "receipt")
    moment = time.time()
    teach(pyspamd, "Wrong", "receipt")
    with Pipeline(load_settings(Path("pyspamd.yaml"))) as pipeline:
        assert pipeline.trainer.undo(Undo(ANNA, moment)) == 20
    assert check(pyspamd, "receipt")["category"] == "Receipts"


def test_hosts_share_labels_and_choices(hosts):  # noqa: F811
    first, second, _ = hosts
    labels = [category_label(mail_of("list", number), "Lists") for number in range(3)]
    add_category_labels(first.settings, ANNA, labels)
    edit(first.settings, ChooseSorting(ANNA, True))
    catch_up(second.settings)
    with second.pipeline as pipeline:
        pipeline.categories.refresh()
        assert pipeline.sorting(parsed(mail_of("list", 9)).excerpt, ANNA).folder.category == "Lists"


def test_only_the_latest_users_models_stay_mapped(tmp_path):
    settings = Settings(database=tmp_path / "mail.db", categories=Categories(enabled=True))
    users, label = [f"{n}@example.org" for n in range(40)], category_label(mail_of("list", 1), "L")
    edit(settings, *(FileMessages(user, [label]) for user in users))
    with Pipeline(settings) as pipeline:
        pipeline.categories.refresh()
        assert all(map(pipeline.sorts_for, users))
    assert Path("/proc/self/maps").read_text().count(f"{settings.database}.categories") == 32
