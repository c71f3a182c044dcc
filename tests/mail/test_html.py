import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from spamd.mail.excerpt import Link
from spamd.mail.html import cascade, looks
from spamd.mail.html.selectors import Element, Matcher, parse_selector
from spamd.mail.read import read_excerpt


def read(source):
    return read_excerpt(b"Content-Type: text/html; charset=utf-8\n\n" + source.encode())


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("pi<b></b>l<!-- a > b -->l<xyz>s", "pills"),
        ("<P>one</P><div>two<br>three</div>\nfour\nfive", "one\ntwo\nthree\nfour five"),
        ("<b>one</b> <i>two</i>", "one two"),
        ('<b title="a > b">one</b>', "one"),
        ("1 < 2 &amp; caf&eacute; &#112;&#x69;&nbsp;&lt;b&gt;", "1 < 2 & café pi <b>"),
        ("<script>if (a<b) x()</script><STYLE>p {}</STYLE>one", "one"),
        ("<!--[if mso]>old<![endif]--><!--[if !mso]><!-->new<!--<![endif]-->", "new"),
        ("<!--never closed>one", "one"),
        ("pi<span style='display:none'>x</span>lls", "pills"),
        ("pi<div style='display:none'>x</div>lls", "pills"),
        ("pi<span style='font-size:0'> </span>lls", "pills"),
    ],
)
def test_text_is_what_a_reader_sees(source, text):
    assert read(source).text == text


@pytest.mark.parametrize(
    "source",
    [
        '<div style="DISPLAY : none"><div>x</div></div>',
        '<div style="dis&#112;lay:/* */none">x</div>',
        '<p style="visibility:hidden">x</p>',
        '<p style="font-size:1px">x</p>',
        '<p style="font:0/0 a"><b style="font-size:2em">x</b></p>',
        '<p style="opacity:0.01">x</p>',
        '<p style="max-height:0;overflow:hidden">x</p>',
        '<p style="position:absolute;left:-9999px">x</p>',
        "<p hidden>x</p>",
        "<font color=#FEFEFE>x</font>",
        '<p style="color:rgba(0,0,0,0)">x</p>',
        '<table bgcolor=navy><tr><td><b style="color:rgb(0, 0, 128)">x</b></table>',
        '<style>.a, .b {display:none}</style><p class="c b">x</p>',
        "<style>#a {font-size:0}</style><p id=a>x</p>",
        "<title>x</title>",
        '<p style="display:none !important;display:block">x</p>',
        "<style>@media screen {.a {display:none}}</style><p class=a>x</p>",
        '<p style="content-visibility:hidden">x</p>',
        "<style>" + "a{}@font-face{}" * 3000 + ".a {display:none}</style><p class=a>x</p>",
        "<style>.b {content:'{'} .a {display:none}</style><p class=a>x</p>",
        "<style media='(hover),(pointer:coarse)'>.a {display:none}</style><p class=a>x</p>",
        "<BlockQuote HIDDEN>x</blockQuote>",
    ],
)
def test_hidden_text(source):
    excerpt = read(source + "seen")
    assert (excerpt.text, excerpt.hidden) == ("seen", "x")


@pytest.mark.parametrize(
    "source",
    [
        '<div style="font-size:0"><div style="font-size:14px">x</div></div>',
        '<div style="font-size:0"><font size=2>x</font></div>',
        '<style>.a p {font-size:14px}</style><div class=a style="font-size:0"><p>x</p></div>',
        "<style>.a p {color:white}</style><div class=a bgcolor=black><p>x</p></div>",
        '<p style="visibility:hidden"><b style="visibility:visible">x</b></p>',
        '<td bgcolor="#0055aa"><a href="#" style="color:#fff">x</a></td>',
        '<div style="background:url(a.png)"><font color=white>x</font></div>',
        "<style>@media (max-width:9em) {.a {display:none}}</style><p class=a>x</p>",
        '<style>.a {display:none}</style><p class=a style="display:block">x</p>',
        '<p title="a hidden gem" aria-hidden=true style="mso-display:none">x</p>',
        '<img style="display:none">x',
        "<table><tr><td><font color=white><td>x</table>",
        "<p hidden><p>x",
        "<style media='all{.a{display:none}'></style><p class=a>x</p>",
        "<style>p b {display:none}</style><i&#" + "1" * 5000 + ">x",
        "<style media=print>.a {display:none}</style><p class=a>x</p>",
        '<style>@media screen {.a {background:black}}</style><p class=a style="color:white">x',
    ],
)
def test_visible_text(source):
    excerpt = read(source)
    assert (excerpt.text, excerpt.hidden) == ("x", "")


@pytest.mark.parametrize(
    "padding",
    [
        "&nbsp;&zwnj;" * 100_000,
        "&#847; &shy;" * 100_000,
        "<p>&nbsp;&#8203;</p>" * 4000,
        "<b></b>" * 100_000,
        "<!--" + "words " * 100_000 + "-->",
        "<style>" + "p {margin:0}\n" * 100_000 + "</style>",
        "<div hidden>" + "<p>good words</p>" * 4000 + "</div>",
        '<img src="data:image/png;base64,' + "A" * 1_500_000 + '">',
    ],
    ids=lambda padding: padding[:14],
)
def test_padding_does_not_push_the_message_out(padding):
    assert read(padding + "<p>the offer</p>").text == "the offer"


def test_links_keep_their_shown_text():
    excerpt = read(
        '<a title=" href=no" HREF="http://a.test/?x=1&amp;y=2&copy=3">https://<b>bank</b>.test</a>'
        "<a href=http://b.test><img alt='Shop' src='http://c.test/p.png'></a>"
        '<a href="#top">up</a> http://d.test <form action="http://e.test">'
    )
    assert excerpt.links == [
        Link("http://a.test/?x=1&y=2&copy=3", "https://bank.test"),
        Link("http://b.test", "Shop"),
        Link("http://c.test/p.png", "Shop", image=True),
        Link("http://e.test"),
        Link("http://d.test"),
    ]


def test_empty_links_do_not_crowd_out_the_real_one():
    padding = "<a href=http://a.test></a><img src=http://a.test>" * 200
    assert Link("http://b.test", "buy") in read(padding + "<a href=http://b.test>buy</a>").links


def test_markup_holds_start_tags():
    assert read("<p\n class=a>one</p><style>p {}</style><BR>").markup == "<p class=a><style><BR>"


def test_charset_may_be_named_in_the_page():
    message = "Content-Type: text/html\n\n<meta charset=koi8-r>привет".encode("koi8-r")
    assert read_excerpt(message).text == "привет"


def test_deep_nesting_needs_no_deep_stack():
    usual = threading.stack_size(128 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(read, "<b>" * 20_000 + "x").result().text == "x"
    finally:
        threading.stack_size(usual)


@pytest.mark.parametrize("comment", ["<!-->", "<!--->", "<!---->", "<!--a>b--!>", "<!---!>a-->"])
def test_a_comment_ends_where_a_browser_ends_it(comment):
    assert read(f"{comment}x<!-- -->").text == "x"


def test_a_letter_of_any_script_after_a_bracket_is_text():
    assert read("a <中 b> c").text == "a <中 b> c"


def test_a_flood_of_selectors_is_not_sought_one_by_one(monkeypatch):
    monkeypatch.setattr(cascade, "_may_match", lambda *_: pytest.fail("the tags were searched"))
    sheet = "".join(f"p .a{number} {{display:none}}" for number in range(900))
    filler = "".join(f'<i title="{"a" * 300}{number}">.</i>' for number in range(50))
    excerpt = read(f"<style>{sheet}</style>{filler}<p><b class=a7>x</b>")
    assert excerpt.hidden == "x"


def test_variables_are_kept_only_for_the_cascade():
    """Or every element of a class would copy all that its rules have piled up."""
    declared = {}
    looks.declare("--a:1;color:red", declared, {})
    assert declared == {"color": "red"}


def test_testing_a_long_attribute_spends_more_steps():
    def steps_for(classes):
        matcher, element = Matcher(1000), Element("b", {"class": classes})
        assert matcher.matches(parse_selector(".a.a").compounds, element)
        return 1000 - matcher.steps

    assert (steps_for("a"), steps_for("a " * 320)) == (3, 23)
