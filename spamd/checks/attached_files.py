"""Attachments of the kinds that carry a login page or a program."""

import re

from spamd.checks.summary import Summary
from spamd.mail.attachments.kinds import WEB_PAGES, Feature, extension_of, is_dangerous
from spamd.mail.domains import domain_of
from spamd.mail.excerpt import QR_CODE, Attachment
from spamd.mail.links import target_of

_COMMON_IN_REPLIES = {"attached:page", "attached:archive"}
_BY_NAME = {
    **dict.fromkeys(("htm", "html", "shtml", "xhtml"), "attached:page"),
    **dict.fromkeys(("docm", "xlam", "xlsm"), "attached:macros"),
    **dict.fromkeys(("7z", "ace", "arj", "cab", "lzh", "r00", "rar"), "attached:archive"),
}
# Their envelopes are pages with a form, which is sent back to them.
_SECURE_MAIL = frozenset(
    """
    cisco.com echoworx.net iphmx.com microsoft.com mimecast.com office.com office365.com
    pphosted.com proofpoint.com seppmail.ch voltage.com zixcorp.com zixmessagecenter.com
    """.split()  # noqa: SIM905
)
_PASSWORD = re.compile(
    r"pass(?:wor|code|phrase)|\bp(?:ass|wd?) ?[:=]|kennwort|contraseña|mot de passe|senha"
    r"|wachtwoord|hasło|парол|密码|パスワード",
    re.I,
)


def check(summary: Summary) -> list[str]:
    excerpt = summary.excerpt
    # Mail that the first release stored has only the names.
    files = excerpt.attachments or [
        Attachment(one.filename) for one in excerpt.parts if one.filename
    ]
    signals = {signal for file in files for signal in _signals_of(file, summary)}
    return sorted(signals - _COMMON_IN_REPLIES if summary.threaded else signals)


def _signals_of(file: Attachment, summary: Summary) -> list[str]:
    if Feature.AMONG_SOURCES in file.features and not is_dangerous(file):
        return []
    extension, features = extension_of(file.name), file.features
    domains = {domain_of(target_of(link).host) for link in file.links if "//" in link.target}
    home = {summary.author.domain} if summary.named and summary.signed else set()
    if extension in WEB_PAGES and domains and domains <= _SECURE_MAIL | home:
        return []
    # Mailman and Exchange turn a message's own HTML into attachment.htm or ATT00001.htm.
    made_up = file.name.lower().startswith(("att0", "attac"))
    active = Feature.SCRIPT in features or Feature.PASSWORD_FORM in features
    found = {
        _BY_NAME.get(extension, ""): extension in _BY_NAME and not made_up,
        "attached:program": is_dangerous(file),
        # Under a name such as "statement.xls" no browser opens it.
        "attached:active-page": active and (extension in WEB_PAGES or not extension),
        "attached:locked": Feature.ENCRYPTED in features and _PASSWORD.search(summary.opening),
        "attached:qr-link": any(link.shown == QR_CODE for link in file.links)
        and summary.author.domain not in domains,
    }
    return [signal for signal, holds in found.items() if holds] + ["attached:macros"] * (
        Feature.MACROS in features
    )
