"""Chromium, on a running daemon behind a path prefix."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from spamd.config import load_settings
from spamd.pipeline import Pipeline
from spamd.store.queries.search import Query
from spamd.store.records import Undo
from spamd.web.auth.tokens import TokenSigner
from spamd.web.auth.viewer import Viewer
from testkit.browser import CHROMIUM, DESKTOP, PHONE, chromium
from testkit.daemon import Daemon
from testkit.letters import ham, spam
from testkit.next_hop import NextHop
from testkit.post import newsletter, written
from testkit.talk import Talk
from testkit.waiting import eventually, free_port

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

MARKUP = '"><img src=/fetched onerror=alert(1)><script>alert(2)</script>{{7*7}}\u202e' + "W" * 150
HOSTILE = written(
    f"{MARKUP} <a@example.net>",
    MARKUP,
    '<link rel=stylesheet href="/fetched"><a href="javascript:alert(3)">jackpot</a>'
    f'<img src="/fetched"><p>{MARKUP.replace("<", "&lt;")}',
    headers="Content-Type: text/html; charset=utf-8\r\n",
)
HEBREW = written("Dana Levi <dana@levi.example>", "שלום עולם " * 30, "Hello")


@pytest.fixture(scope="module")
def settings(school, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("site"), free_port()
    shutil.copytree(school, folder, dirs_exist_ok=True)
    web = {"address": f"127.0.0.1:{port}", "url": f"http://127.0.0.1:{port}/spam"}
    with NextHop() as hop, Daemon(folder, hop.url, web=web) as daemon:
        mail = [
            ham(100),
            spam(100),
            *map(newsletter, range(4)),
            HOSTILE,
            HOSTILE + b"again\r\n",
            HEBREW,
        ]
        with Talk(daemon.port) as talk:
            for message in mail:
                talk.send(message, recipients=[b"TO:<anna@example.org>"])
        settings = load_settings(daemon.config)
        with Pipeline(settings) as pipeline:
            eventually(lambda: len(pipeline.queries.history(Query())) == len(mail))
        yield settings
    assert "Traceback" not in daemon.log


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_tab(browser, settings):
    """It fails the test if a page runs a stranger's script, or asks for what is not its own."""
    trouble, tabs = [], []

    def open_tab(**options):
        tabs.append(tab := browser.new_page(**options))
        own = f"{settings.web.base}/"
        tab.on("request", lambda one: one.url.startswith(own) or trouble.append(one.url))
        tab.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        tab.on("console", lambda line: line.type == "error" and trouble.append(line.text))
        tab.on("pageerror", trouble.append)
        tab.goto(TokenSigner(settings).link(Viewer("anna@example.org")))
        return tab

    yield open_tab
    for tab in tabs:
        tab.close()
    assert not trouble
    with Pipeline(settings) as pipeline:
        pipeline.trainer.undo(Undo("anna@example.org"))


def press(tab, key):
    """A key that leads to another page."""
    with tab.expect_navigation():
        tab.keyboard.press(key)


def test_searching_correcting_and_undoing_by_keyboard(open_tab, settings):
    tab = open_tab(**DESKTOP)
    expect(tab.locator("h1")).to_have_text("Working")
    expect(tab.locator(".tiles")).to_contain_text(re.compile(r"Median delay[\d.]+ ms"))
    press(tab, "2")
    tab.keyboard.press("/")
    tab.keyboard.type("example.org s")  # s and g are letters here
    press(tab, "Enter")
    assert tab.url.count("q=example.org+s&") == 1
    for key in "jjjk":
        tab.keyboard.press(key)
    second = tab.locator(".what a").nth(1).get_attribute("href")
    press(tab, "Enter")
    assert tab.url.endswith(second)
    press(tab, "s")
    expect(tab.get_by_role("status")).to_contain_text("Learned 1 message as spam")
    with Pipeline(settings) as pipeline:
        assert pipeline.queries.count_labels(Query(user="anna@example.org")) == 1
        press(tab, "u")
        assert pipeline.queries.count_labels(Query(user="anna@example.org")) == 0


def test_a_key_labels_the_row_in_focus_and_the_queue_moves_on(open_tab, settings):
    tab = open_tab(**DESKTOP)
    press(tab, "3")
    expect(tab.locator(".what a").first).to_be_focused()
    tab.keyboard.press("j")
    chosen = tab.locator(".what a").nth(1).get_attribute("href")
    following = tab.locator(".what a").nth(2).get_attribute("href")
    press(tab, "g")
    expect(tab.locator(f'.what [href="{following}"]')).to_be_focused()
    expect(tab.locator(f'[href="{chosen}"]')).to_have_count(0)
    press(tab, "u")
    expect(tab.get_by_role("status")).to_contain_text("Undone")


def test_moving_the_slider_changes_the_figures(open_tab):
    tab = open_tab(**DESKTOP)
    press(tab, "5")
    tab.locator("[type=range]").press("Home")
    expect(tab.locator("#effect")).to_contain_text("tagged_ham: 0.1,")
    tab.locator("[name=tagged_ham]").fill("1e12")
    tab.locator("[name=missed_spam]").fill("0.001")
    expect(tab.locator("#effect")).to_contain_text("missed_spam: 0.001, tagged_ham: 1000000000000")
    expect(tab.locator("#effect h2").last).to_contain_text("would")


def test_it_works_without_scripts(open_tab):
    tab = open_tab(java_script_enabled=False)
    tab.get_by_role("link", name="Campaigns").click()
    tab.locator(".what a").first.click()
    tab.get_by_role("checkbox").first.uncheck()
    ticked = tab.locator(":checked").count()
    tab.get_by_role("button", name="Ticked are good").click()
    expect(tab.get_by_role("status")).to_contain_text(f"Learned {ticked} message")
    tab.get_by_role("button", name="Undo").click()
    expect(tab.get_by_role("status")).to_contain_text(f"Undone, for {ticked} message")


@pytest.mark.parametrize(("scheme", "paper"), [("light", "255, 255, 255"), ("dark", "20, 23, 27")])
def test_hostile_mail_is_text_and_fits_a_phone(open_tab, settings, scheme, paper):
    tab = open_tab(**PHONE, color_scheme=scheme)
    with Pipeline(settings) as pipeline:
        id = pipeline.queries.history(Query(subject="onerror"))[0].delivery.id
    for path in ("", "mail", "queue", "campaigns", f"campaigns/{id}", "costs", f"mail/{id}"):
        tab.goto(f"{settings.web.base}/{path}")
        expect(tab.locator("main")).not_to_contain_text("Reading recent mail")
        tab.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        assert tab.evaluate("document.documentElement.scrollWidth") == 360, path
        assert not tab.locator("main :is(img, script, link, [href^=javascript])").count()
    expect(tab.locator("body")).to_have_css("background-color", f"rgb({paper})")
    expect(tab.locator("h1")).to_have_text(MARKUP.replace("\u202e", "\ufffd"))
    expect(tab.locator("pre").first).to_contain_text("<script>alert(2)</script>{{7*7}}")


def labels_of(settings):
    with Pipeline(settings) as pipeline:
        return pipeline.queries.count_labels(Query(user="anna@example.org"))


@pytest.mark.parametrize("twice", ["click", "key"])
def test_undo_takes_back_a_label_that_was_given_twice(open_tab, settings, twice):
    tab = open_tab(**DESKTOP)
    press(tab, "3")
    with tab.expect_navigation():
        if twice == "click":
            tab.get_by_role("button", name="Good").first.dblclick()
        else:
            tab.evaluate("""for (const key of "gs") document.activeElement.dispatchEvent(
                new KeyboardEvent("keydown", {key, bubbles: true}))""")
    tab.reload()
    expect(tab.get_by_role("status")).to_contain_text("Learned 1 message as good mail")
    press(tab, "u")
    assert labels_of(settings) == 0


def test_a_campaign_is_labelled_only_as_ticked(open_tab, settings):
    tab = open_tab(**DESKTOP)
    press(tab, "4")
    tab.locator(".what a").first.click()
    boxes = tab.get_by_role("checkbox")
    boxes.first.press("Enter")
    for box in boxes.all():
        box.uncheck()
    press(tab, "s")
    expect(tab.get_by_role("status")).to_contain_text("No message was ticked")
    assert labels_of(settings) == 0
    boxes.first.check()
    press(tab, "s")
    expect(tab.get_by_role("status")).to_contain_text("Learned 1 message")
    expect(tab.locator(":checked")).to_have_count(0)
    press(tab, "u")


def test_the_search_key_works_on_every_page(open_tab, settings):
    tab = open_tab(**DESKTOP)
    press(tab, "3")
    tab.keyboard.type("/gs")
    expect(tab.get_by_role("searchbox")).to_have_value("gs")
    assert labels_of(settings) == 0


def test_a_phone_shows_the_author_the_start_of_a_subject_and_the_buttons(open_tab, settings):
    tab = open_tab(**PHONE)
    tab.goto(f"{settings.web.base}/mail?q=dana")
    expect(tab.locator(".what")).to_contain_text("Dana Levi dana@levi.example")
    expect(tab.locator(".what a")).to_have_css("direction", "rtl")
    tab.locator(".what a").click()
    expect(tab.get_by_role("button", name="Spam")).to_be_in_viewport(ratio=1)


def test_a_tile_keeps_the_period(open_tab, settings):
    tab = open_tab(**DESKTOP)
    tab.goto(f"{settings.web.base}/?days=7")
    tab.locator(".tiles a").first.click()
    assert re.search(r"days=7|since=", tab.url)
