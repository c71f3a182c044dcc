"""Wrapped links, text that a style hides, and text under a wrong label."""

from pathlib import Path
from urllib.parse import quote

import pytest

from spamd.mail.domains import domain_of
from spamd.mail.read import read_excerpt

CASES = Path(__file__).parents[1] / "cases"
TARGET = "https://claim.example/a_b?c=1&d=2"
QUOTED = quote(TARGET, safe="")


def page(source):
    return read_excerpt(f"Content-Type: text/html\n\n{source}".encode())


@pytest.mark.parametrize(
    "wrapped",
    [
        f"https://eur01.safelinks.protection.outlook.com/?url={QUOTED}&data=05%7C{'x' * 400}",
        f"https://www.google.co.uk/url?sa=t&ved={'x' * 400}&url={QUOTED}&usg=A",
        "https://www.google.com/amp/s/claim.example/a_b%3Fc=1&d=2",
        "https://claim-example.cdn.ampproject.org/c/s/claim.example/a_b?c=1&d=2",
        "https://urldefense.proofpoint.com/v2/url?u=https-3A__claim.example_a-5Fb-3Fc-3D1-26d-3D2&d=D",
        f"https://urldefense.com/v3/__{TARGET}__;!!abc$",
        f"https://google.com/url?q={quote(f'https://l.facebook.com/l.php?u={QUOTED}', safe='')}",
    ],
)
def test_wrapped_links_lead_to_their_target(wrapped):
    assert [link.target for link in page(f'<a href="{wrapped}">Open</a>').links] == [TARGET]
    assert [link.target for link in read_excerpt(f"\nSee {wrapped}".encode()).links] == [TARGET]


@pytest.mark.parametrize(
    "link",
    [
        f"https://evil.example/url?q={QUOTED}",
        f"https://google.com.evil.example/url?q={QUOTED}",
        f"https://a.safelinks.protection.outlook.com@evil.example/?url={QUOTED}",
        f"https://www.google.com/search?q={QUOTED}",
    ],
)
def test_other_hosts_cannot_pass_for_the_address_that_they_carry(link):
    assert page(f'<a href="{link}">Open</a>').links[0].target == link


@pytest.mark.parametrize(
    ("sheet", "attributes"),
    [
        ("u {display:none}", ""),
        ("p > u {font-size:0}", ""),
        ("div p u {display:none}", ""),
        ("[data-k^=a] {display:none}", 'data-k="ab"'),
        ("@media screen {.k {display:none}}", 'class="k"'),
        ("@media (max-width:600px) {.k {display:none}}", 'class="k"'),
        (":root {--d:none} .k {display:var(--d)}", 'class="k"'),
        (".k {transform:scale(0)}", 'class="k"'),
        ("", 'style="clip-path:inset(100%)"'),
        ("p u:not(.shown) {display:none !important}", 'style="display:inline"'),
    ],
)
def test_letters_that_a_style_hides_are_not_read(sheet, attributes):
    junk = f"<u {attributes}>xq</u>"
    source = f"<style>{sheet}</style><div><p>Cl{junk}aim yo{junk}ur pr{junk}ize</p></div>"
    assert page(source).text == "Claim your prize"


@pytest.mark.parametrize(
    "selector", ["h2", "div h2", ".a > h2", "img + h2", "[lang=fr]", ".a .b", "#c h2:nth-child(2)"]
)
def test_a_whole_block_is_hidden_or_revealed_by_any_selector(selector):
    filler = "Autumn walks start on Friday. " * 12
    body = '<div class="&#97;" id=c><img><H2 class=b lang=fr {}>' + filler + "</H2></div><p>Hello"
    hiding = page(f"<style>{selector} {{display:none}}</style>" + body.format(""))
    assert (hiding.text, hiding.hidden) == ("Hello", filler.strip())
    sheet = f"<style>{selector} {{display:block !important}}</style>"
    revealing = page(sheet + body.format("style=display:none"))
    assert (revealing.text, revealing.hidden) == (f"{filler.strip()}\nHello", "")


def test_a_responsive_newsletter_shows_one_layout_and_hides_no_filler():
    sheet = "@media (min-width:601px) {.phone {display:none}}"
    sheet += "@media (max-width:600px) {.desk {display:none}}"
    news = "Autumn walks start on Friday. " * 12
    excerpt = page(f'<style>{sheet}</style><p class="desk">{news}</p><p class="phone">{news}</p>')
    assert (excerpt.text, excerpt.hidden) == (news.strip(), "")


@pytest.mark.parametrize("name", ["label-cp-1251", "no-label", "utf16-bom"])
def test_text_under_a_wrong_label_or_none(name):
    found, control = (
        read_excerpt((CASES / f"odd-charsets/{one}.eml").read_bytes()) for one in (name, "control")
    )
    assert found.text.split() == control.text.split()


def test_punycode_that_overflows_stays_as_it_is():
    assert domain_of(host := f"xn--{'9' * 30}a.com") == host


def test_no_more_links_are_unwrapped_than_a_message_keeps(monkeypatch):
    unwrapped = []
    monkeypatch.setattr("spamd.mail.text.unwrap", lambda url: unwrapped.append(url) or url)
    part = "--b\nContent-Type: text/html\n\n" + "<a href=http://a.example/>x</a>" * 50 + "\n"
    excerpt = read_excerpt(f"Content-Type: multipart/mixed; boundary=b\n\n{part * 9}".encode())
    assert len(unwrapped) == len(excerpt.links) == 60
