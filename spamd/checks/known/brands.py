"""Brands that phishing often borrows, and the domains that are theirs."""

import re
from functools import lru_cache

from spamd.checks.known.hosts import HostKind, host_kind
from spamd.checks.known.words import Words, words_of
from spamd.mail.domains import domain_of

# The ways to write one brand, then its domains. A name alone stands for itself under any suffix
# that is not a cheap one, as in amazon.de, and the brand's first name is always one of them.
_TABLE = """
    aaa: ace.aaa.com aaa-calif.com; abn amro; ace hardware; adobe: adobesign echosign; airbnb; aldi
    alibaba, aliexpress: aliexpress; amazon, アマゾン, prime video: amazonaws.com primevideo aws.com
    american express, amex: aexp amex; ameli: assurance-maladie.fr; an post; anz; at&t: att att-mail
    apple, icloud, itunes, apple id: icloud.com itunes.com apple; australia post, auspost: auspost
    banco do brasil: bb.com.br; bank of america: bofa.com ml.com; barclays: barclaycard; bbva
    best buy; binance; bitvavo; blue cross, bluecross: bcbs anthem; booking.com: booking
    bnp paribas; bpost; bradesco; caixa: caixabank; canada post: postescanada; capital one
    chase, jpmorgan: jpmorgan jpmchase; chronopost; citibank: citi; coinbase; commerzbank; correios
    correos; costco; cpanel; credit agricole; cvs: cvshealth; dbs, posb: posb; decathlon
    deutsche bank: db.com; deutsche post: dhl; dhl: deutschepost dhlparcel dhlecommerce
    disney: disneyplus disneystore; dkb; docusign; dpd: dpdgroup; dropbox: dropboxmail.com; ebay
    edeka; etc利用照会: etc-meisai.jp; evri
    facebook, meta: facebookmail.com fb.com meta metamail.com
    fedex; geek squad: bestbuy; gls: gls-group gls-pakete; google, gmail: googlemail.com youtube
    harbor freight; hmrc; home depot; hsbc; hulu: hulumail.com; ikea; ing; inpost; instagram
    interactive brokers: ibkr; intesa sanpaolo; ionos: 1und1; irs; itau; jcb, myjcb; kohls; kraken
    kroger
    la poste, colissimo: colissimo; ledger; lidl; linkedin; livelo; lloyds: lloydsbank; lowes
    maersk
    marriott; mastercard; mcafee; mercado livre, mercado pago: mercadolibre mercadopago
    mercari, メルカリ; metamask; mufg, 三菱ufj; mizuho, みずほ: mizuhobank; natwest; netflix
    microsoft, office 365, office365, onedrive, sharepoint, outlook: microsoftonline.com office.com
    microsoft: sharepointonline.com office365.com azure.com live.com windows.com xbox.com
    microsoft: microsoftstore.com
    norton, lifelock: nortonlifelock lifelock gendigital; omaha steaks; opensea; oral b; paypal
    paypal: paypal-communication.com; paypay: paypay-card paypay-bank; postbank
    poste italiane: poste
    postnl; postnord; quickbooks, intuit: intuit; rabobank; rakuten, 楽天: rakuten-card rakuten-bank
    revolut; robinhood; sparkasse; volksbank; royal mail; saison, セゾン: saisoncard
    sams club, sam's club; santander
    schwab; sf express, 顺丰: sf-express; singpost, singapore post; singtel; spotify; starbucks
    smbc, 三井住友, vpass: vpass smbc-card; state farm; swisscom; t-mobile: t-mobile; telekom; temu
    tractor supply; trezor; trust wallet; unitedhealthcare: uhc; uob: uobgroup; ups; usaa; usps
    venmo; verizon: verizonwireless; visa; vodafone; walgreens; walmart; wells fargo: wf.com
    western union; wetransfer; whatsapp; xfinity, comcast: comcast; zelle: zellepay
    aeon, イオンカード, イオン銀行: aeonbank; eposcard, エポス: 01epos.jp; eki-net, えきねっと
    kuronekoyamato, ヤマト運輸; sagawa-exp, 佐川急便; japanpost, 日本郵便, ゆうちょ
"""


def _read_table() -> tuple[Words, dict[str, set[str]]]:
    names: dict[str, list[str]] = {}
    owners: dict[str, set[str]] = {}
    for entry in re.split(r"[;\n]", _TABLE.strip()):
        spellings, _, domains = entry.strip().partition(":")
        brand = spellings.partition(",")[0]
        names.setdefault(brand, []).extend(spellings.split(", "))
        for domain in (brand.replace(" ", ""), brand.replace(" ", "-"), *domains.split()):
            owners.setdefault(domain, set()).add(brand)
    return Words(names), owners


NAMES, _OWNERS = _read_table()
_EVERYDAY_WORDS = ("anthem", "correos", "intuit", "kraken", "ledger", "norton")
# Shorter names stand inside other words by chance.
_IN_A_HOST = re.compile(
    "|".join(
        re.escape(name.replace("rn", "m"))
        for name in _OWNERS
        if len(name) > 5 and "." not in name and name not in _EVERYDAY_WORDS
    )
)
_AS_LETTERS = str.maketrans("01", "ol")


@lru_cache(maxsize=1024)
def brands_in(text: str) -> frozenset[str]:
    return frozenset(NAMES.found_in(text, words_of(text)))


@lru_cache(maxsize=4096)
def owners_of(domain: str) -> frozenset[str]:
    """The brands whose registered domain this is."""
    if host_kind(domain) in (HostKind.CHEAP_SUFFIX, HostKind.FREE_HOSTING, HostKind.FREE_MAIL):
        return frozenset()
    name, _, suffix = domain.partition(".")
    own_suffix = _OWNERS.get(suffix) if len(suffix) > 2 else None
    return frozenset(_OWNERS.get(domain) or _OWNERS.get(name) or own_suffix or ())


@lru_cache(maxsize=4096)
def borrows_a_brand(host: str) -> bool:
    """Whether a brand's name stands in a host that is not the brand's."""
    if host_kind(host) not in (HostKind.OTHER, HostKind.CHEAP_SUFFIX) or owners_of(domain_of(host)):
        return False
    return bool(_IN_A_HOST.search(host.translate(_AS_LETTERS).replace("rn", "m")))
