import base64
import random
from itertools import islice

import pytest

from spamd.mail.read import read_excerpt
from spamd.tokens.feature_text import Family
from spamd.tokens.hashing import FAMILIES, MOST_TOKENS
from spamd.tokens.tokeniser import spell, tokenise

TEXT = (Family.WORDS, Family.PAIRS)


def keys(text, families=TEXT, kind="plain", salt=1):
    message = f"Content-Type: text/{kind}; charset=utf-8\n\n{text}".encode()
    tokens = tokenise(read_excerpt(message), salt)
    return {key for key, place in zip(*tokens, strict=True) if place % FAMILIES in families}


@pytest.mark.parametrize(
    "disguise",
    [
        "VIAGRA",
        "V1AG RA",
        "v|@gra",
        "v.i.a.g.r.a",
        "vіаgrа",
        "via\u200bgra",
        "ｖｉａｇｒａ",
        "víágrá",
        "𝐯𝐢𝐚𝐠𝐫𝐚",
    ],
)
def test_a_disguised_word_gives_the_plain_words_key(disguise):
    [plain] = keys("viagra")
    assert plain in keys(f"buy {disguise} now")


def test_a_script_without_spaces_gives_letters_and_pairs():
    assert len(keys("会議")) == 3
    assert keys("会議") < keys("来週の会議について")


def test_hidden_words_are_not_the_texts():
    shown = keys("<p>win</p><p style='display:none'>agenda</p>", kind="html")
    assert shown == keys("win")


def test_ciphertext_is_not_evidence():
    def encrypted(seed):
        lines = base64.encodebytes(random.Random(seed).randbytes(900)).decode()
        return keys(f"-----BEGIN PGP MESSAGE-----\n\n{lines}-----END PGP MESSAGE-----\n")

    assert encrypted(1) == encrypted(2)


def test_a_message_with_no_words_still_has_tokens():
    message = b"From: a@example.com\nContent-Type: application/pdf; name=bill.pdf\n\nJVBERi0x\n"
    assert ("trait", "application/pdf named .pdf") in spell(read_excerpt(message), 1).values()


def test_keys_are_the_sites_own():
    assert keys("a few words").isdisjoint(keys("a few words", salt=2))


def test_every_key_is_distinct_and_can_be_spelt():
    rng = random.Random(0)
    for _ in range(30):
        text = "".join(rng.choices("ab c.\n<>/@é会\u200b:1", k=rng.randrange(400)))
        excerpt = read_excerpt(f"Subject: {text[:40]}\n\n{text}".encode())
        found = tokenise(excerpt, 1).keys.tolist()
        assert found == list(dict.fromkeys(found)) == list(spell(excerpt, 1))


def test_a_flood_of_headers_crowds_out_no_other_token():
    letters = map(chr, range(0x4E00, 0x9FFF))
    flood = "".join(f"To: {''.join(islice(letters, 130))}\n" for _ in range(79)).encode()
    excerpt = read_excerpt(flood + b"\nsee http://example.net/offer")
    spelt = spell(excerpt, 1).values()
    assert len(spelt) == MOST_TOKENS
    assert {("", "see"), ("link path", "offer"), ("trait", "links 1+")} <= set(spelt)
