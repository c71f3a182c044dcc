"""Which folder is what: by the user's word, then by special-use (RFC 6154), then by name."""

import difflib
import re
import unicodedata
from collections.abc import Sequence

from msgspec import Struct

from spamd.errors import NoInputError
from spamd.store.tables.imap_state import Role


class Listed(Struct):
    name: str
    separator: str = ""
    flags: frozenset[str] = frozenset()  # in lower case

    @property
    def path(self) -> list[str]:
        return self.name.split(self.separator) if self.separator else [self.name]


def _plain(name: str) -> str:
    """Without case, accents or punctuation, which vary from one mail program to the next."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold())))


_NAMES = {
    "\\junk": """junk, junk e-mail, junk mail, spam, bulk, bulk mail, spamverdacht, unerwünscht,
        courrier indésirable, indésirables, éléments indésirables, pourriel, pourriels,
        correo no deseado, no deseado, correo basura, posta indesiderata, indesiderata,
        lixo eletrônico, lixo electrónico, e-mail de lixo, ongewenste e-mail, ongewenst,
        ongewenste reclame, skräppost, skräp, uønsket e-post, uønsket mail, uønsket post, uønsket,
        søppelpost, roskaposti, wiadomości-śmieci, niechciane, nevyžádaná pošta, nevyžiadaná pošta,
        levélszemét, e-mail nedorit, istenmeyen e-posta, istenmeyen, gereksiz e-posta, gereksiz,
        спам, нежелательная почта, небажана пошта, ανεπιθύμητα, ανεπιθύμητη αλληλογραφία,
        迷惑メール, 垃圾邮件, 垃圾郵件, 垃圾箱, 스팸, 스팸함, 스팸메일함, 스팸편지함, 정크 메일,
        דואר זבל, البريد العشوائي, البريد غير الهام, thư rác, อีเมลขยะ, स्पैम""",
    "\\trash": """trash, bin, deleted, deleted items, deleted messages, wastebasket, papierkorb,
        gelöscht, gelöschte elemente, gelöschte objekte, corbeille, éléments supprimés, papelera,
        elementos eliminados, cestino, posta eliminata, lixeira, lixo, itens excluídos,
        itens eliminados, prullenbak, prullenmand, verwijderde items, papperskorg, papperskorgen,
        borttaget, papirkurv, slettet post, slettede elementer, roskakori, poistetut, kosz,
        elementy usunięte, koš, odstraněná pošta, kuka, törölt elemek, coș de gunoi, çöp kutusu,
        silinmiş öğeler, корзина, удаленные, кошик, видалені, κάδος, διαγραμμένα, ゴミ箱, ごみ箱,
        削除済みアイテム, 已删除, 已删除邮件, 废纸篓, 垃圾桶, 刪除的郵件, 휴지통, 지운 편지함, אשפה,
        פריטים שנמחקו, المهملات, العناصر المحذوفة, thùng rác, ถังขยะ, expunged""",
    "\\drafts": """drafts, draft, templates, outbox, notes, entwürfe, brouillons, borradores, bozze,
        rascunhos, concepten, utkast, kladder, kladd, luonnokset, kopie robocze, wersje robocze,
        szkice, koncepty, piszkozatok, ciorne, taslaklar, черновики, чернетки, πρόχειρα, 下書き,
        草稿, 草稿箱, 임시 보관함, טיוטות, المسودات, thư nháp""",
    "\\sent": """sent, sent items, sent mail, sent messages, gesendet, gesendete elemente,
        gesendete objekte, envoyés, éléments envoyés, messages envoyés, enviados, enviadas,
        elementos enviados, itens enviados, inviata, posta inviata, verzonden, verzonden items,
        skickat, sendt, sendt post, sendte elementer, lähetetyt, wysłane, elementy wysłane,
        odeslané, odeslaná pošta, elküldött elemek, trimise, gönderilmiş öğeler, отправленные,
        надіслані, απεσταλμένα, 送信済み, 送信済みアイテム, 已发送, 已发送邮件, 寄件備份,
        보낸 편지함, נשלח, المرسلة, đã gửi""",
    "\\archive": """archive, archives, archiv, archivo, archivados, archivio, arquivo,
        arquivo morto, archief, arkiv, arkisto, archiwum, archívum, arhivă, arşiv, архив, архів,
        αρχειοθέτηση, アーカイブ, 归档, 存档, 封存, 보관함, ארכיון, الأرشيف, lưu trữ""",
}
_USE_BY_NAME = {_plain(name): use for use, names in _NAMES.items() for name in names.split(",")}
_SUSPECT = re.compile(r"spam|junk|quarantine|phish|спам")
_NOT_SUSPECT = re.compile(r"(?:not|non|no|kein)(?:spam|junk)")
_VIEWS = frozenset({"\\all", "\\flagged", "\\important"})  # of mail that lies in other folders


def assign_roles(
    listed: Sequence[Listed], spam: Sequence[str], ham: Sequence[str], *, gmail: bool = False
) -> dict[str, Role]:
    """The folders to follow. The first with the role JUNK is where spam belongs."""
    flags = {tuple(folder.path): folder.flags for folder in listed}
    listed = [folder for folder in listed if not folder.flags & {"\\noselect", "\\nonexistent"}]
    junk_is_flagged = any("\\junk" in folder.flags for folder in listed)
    roles: dict[str, Role] = {}
    for folder in sorted(listed, key=lambda one: ("\\junk" not in one.flags, len(one.path))):
        role = _role(folder, flags, junk_is_flagged, gmail)
        if role:
            roles[folder.name] = Role.OTHER if ham and role in (Role.INBOX, Role.ARCHIVE) else role
    named = [_find(name, listed) for name in spam]
    for folder in named:
        if folder.name == "INBOX":
            raise NoInputError("the Inbox cannot be a spam folder; name the one that spam goes to")
        roles[folder.name] = Role.JUNK
    for folder in (_find(name, listed) for name in ham):
        uses = _uses(folder, flags)
        if folder in named or uses & {"\\trash", "\\drafts"}:
            what = "named for spam too" if folder in named else "Trash or Drafts, and so never ham"
            raise NoInputError(f"the folder {folder.name!r} is {what}; leave it out")
        roles[folder.name] = Role.INBOX if folder.name == "INBOX" else Role.ARCHIVE
    return roles


def sent_folders(listed: Sequence[Listed]) -> list[str]:
    flags = {tuple(folder.path): folder.flags for folder in listed}
    return [
        folder.name
        for folder in listed
        if _uses(folder, flags) & {"\\sent", "\\trash", "\\junk"} == {"\\sent"}
        and not folder.flags & {"\\noselect", "\\nonexistent"}
    ]


def _role(
    folder: Listed, flags: dict[tuple[str, ...], frozenset[str]], junk_is_flagged: bool, gmail: bool
) -> Role | None:
    if folder.name == "INBOX":
        return Role.INBOX
    if "\\junk" in folder.flags:
        return Role.JUNK
    uses = _uses(folder, flags)
    if "\\trash" in uses:
        return Role.TRASH
    if gmail and "\\all" in uses:  # the only archive there, and without Spam or Trash
        return Role.INBOX
    if uses & {"\\drafts", "\\sent", *_VIEWS}:
        return None
    inner = [part for part in folder.path if part.upper() != "INBOX" and not part.startswith("[")]
    name = _plain("".join(inner))
    if not junk_is_flagged and len(inner) == 1 and _USE_BY_NAME.get(name) == "\\junk":
        return Role.JUNK
    if _SUSPECT.search(name) or "\\junk" in uses:
        # "Old spam", "Lists/spamassassin": a move there is neither a rescue nor a report.
        return Role.OTHER if _NOT_SUSPECT.search(name) else None
    return Role.ARCHIVE if "\\archive" in uses else Role.OTHER


def _uses(folder: Listed, flags: dict[tuple[str, ...], frozenset[str]]) -> set[str]:
    """Its own and its parents': a deleted folder is moved under Trash."""
    uses: set[str] = set()
    for depth, part in enumerate(folder.path, 1):
        uses |= flags.get(tuple(folder.path[:depth]), frozenset())
        uses.add(_USE_BY_NAME.get(_plain(part), ""))
    return uses


def _find(name: str, listed: Sequence[Listed]) -> Listed:
    """As the server spells it, or with another separator, letter case or no INBOX in front."""

    def loose(text: str) -> str:
        text = re.sub(r"[/.\\|^]", "/", unicodedata.normalize("NFC", text.casefold()))
        return text.strip("/ ").removeprefix("inbox/")

    found = [folder for folder in listed if folder.name == name]
    found = found or [folder for folder in listed if loose("/".join(folder.path)) == loose(name)]
    if len(found) == 1:
        return found[0]
    names = [folder.name for folder in found or listed]
    close = ", ".join(map(repr, difflib.get_close_matches(name, names, 8, 0)))
    problem = "more than one folder matches" if found else "there is no folder"
    raise NoInputError(f"{problem} {name!r}; the closest are {close}")
