"""What a mail folder is for, by its special-use flags (RFC 6154) and its name.

Files, IMAP and Dovecot's moves all ask here.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from enum import Enum, auto

lazy from imapclient import imap_utf7  # type: ignore[import-untyped]


class FolderKind(Enum):
    """In order of precedence: a Sent folder under Trash is trash."""

    SHARED = auto()  # someone else's mail, or everyone's
    TRASH = auto()
    VIRTUAL = auto()  # a view of mail that lies in other folders
    DRAFTS = auto()
    NOT_MAIL = auto()  # a calendar, say, that the server shows as a folder
    SUSPECT = auto()  # "Lists/spamassassin", "Junk/Rescued": it may hold spam or good mail
    JUNK = auto()
    SENT = auto()
    ARCHIVE = auto()
    OTHER = auto()
    INBOX = auto()
    WATCHED = auto()  # only to see where mail goes
    MOSTLY_SPAM = auto()  # only its mail can show this

    @property
    def described(self) -> str:
        return _DESCRIPTIONS.get(self, "a folder of good mail")


_DESCRIPTIONS = {
    FolderKind.SHARED: "a shared folder",
    FolderKind.TRASH: "a trash folder",
    FolderKind.VIRTUAL: "a view of other folders",
    FolderKind.DRAFTS: "a drafts folder",
    FolderKind.NOT_MAIL: "a folder that is not for mail",
    FolderKind.SUSPECT: "a folder whose name speaks of spam",
    FolderKind.JUNK: "a junk folder",
    FolderKind.SENT: "a folder of sent mail",
    FolderKind.WATCHED: "a folder that is only watched for moves",
    FolderKind.MOSTLY_SPAM: "a folder that is mostly spam",
}

GOOD_MAIL = frozenset({FolderKind.INBOX, FolderKind.ARCHIVE, FolderKind.OTHER})

_NAMES = {
    FolderKind.JUNK: """
        junk, junk e-mail, junk mail, spam, bulk, bulk mail, spamverdacht, unerwünscht,
        courrier indésirable, indésirables, éléments indésirables, pourriel, pourriels,
        correo no deseado, no deseado, correo basura, posta indesiderata, indesiderata,
        lixo eletrônico, lixo electrónico, e-mail de lixo, ongewenste e-mail, ongewenst,
        ongewenste reclame, skräppost, skräp, uønsket e-post, uønsket mail,
        uønsket post, uønsket, søppelpost, roskaposti, wiadomości-śmieci, niechciane,
        nevyžádaná pošta, nevyžiadaná pošta, levélszemét, e-mail nedorit,
        istenmeyen e-posta, istenmeyen, gereksiz e-posta, gereksiz, спам,
        нежелательная почта, небажана пошта, ανεπιθύμητα, ανεπιθύμητη αλληλογραφία,
        迷惑メール, 垃圾邮件, 垃圾郵件, 垃圾箱, 스팸, 스팸함, 스팸메일함, 스팸편지함, 정크 메일,
        דואר זבל, البريد العشوائي,
        البريد غير الهام, thư rác, อีเมลขยะ, स्पैम""",
    FolderKind.TRASH: """
        trash, bin, deleted, deleted items, deleted messages, wastebasket, papierkorb,
        gelöscht, gelöschte elemente, gelöschte objekte, corbeille, éléments supprimés,
        papelera, elementos eliminados, cestino, posta eliminata, lixeira, lixo,
        itens excluídos, itens eliminados, prullenbak, prullenmand, verwijderde items,
        papperskorg, papperskorgen, borttaget, papirkurv, slettet post,
        slettede elementer, roskakori, poistetut, kosz, elementy usunięte, koš,
        odstraněná pošta, kuka, törölt elemek, coș de gunoi, çöp kutusu,
        silinmiş öğeler, корзина, удаленные, кошик, видалені, κάδος, διαγραμμένα, ゴミ箱,
        ごみ箱, 削除済みアイテム, 已删除, 已删除邮件, 废纸篓, 垃圾桶, 刪除的郵件, 휴지통,
        지운 편지함, אשפה, פריטים שנמחקו,
        المهملات, العناصر المحذوفة, thùng rác, ถังขยะ, expunged, recycle bin,
        recoverable items""",
    FolderKind.DRAFTS: """
        drafts, draft, templates, outbox, scheduled, unsent messages, notes, entwürfe, brouillons,
        borradores, bozze, rascunhos, concepten, utkast, kladder, kladd, luonnokset,
        kopie robocze, wersje robocze, szkice, koncepty, piszkozatok, ciorne, taslaklar,
        черновики, чернетки, πρόχειρα, 下書き, 草稿, 草稿箱, 임시 보관함, טיוטות, المسودات,
        thư nháp""",
    FolderKind.SENT: """
        sent, sent items, sent mail, sent messages, gesendet, gesendete elemente,
        gesendete objekte, envoyés, éléments envoyés, messages envoyés, enviados,
        enviadas, elementos enviados, itens enviados, inviata, posta inviata, verzonden,
        verzonden items, skickat, sendt, sendt post, sendte elementer, lähetetyt,
        wysłane, elementy wysłane, odeslané, odeslaná pošta, elküldött elemek, trimise,
        gönderilmiş öğeler, отправленные, надіслані, απεσταλμένα, 送信済み, 送信済みアイテム,
        已发送,
        已发送邮件, 寄件備份, 보낸 편지함, נשלח, المرسلة, đã gửi""",
    FolderKind.ARCHIVE: """
        archive, archives, archiv, archivo, archivados, archivio, arquivo,
        arquivo morto, archief, arkiv, arkisto, archiwum, archívum, arhivă, arşiv,
        архив, архів, αρχειοθέτηση, アーカイブ, 归档, 存档, 封存, 보관함, ארכיון, الأرشيف,
        lưu trữ""",
    FolderKind.VIRTUAL: "all mail, starred, search folders",
}
_FLAGS = {
    "\\junk": FolderKind.JUNK,
    "\\trash": FolderKind.TRASH,
    "\\drafts": FolderKind.DRAFTS,
    "\\sent": FolderKind.SENT,
    "\\archive": FolderKind.ARCHIVE,
    "\\scheduled": FolderKind.DRAFTS,
    "\\memos": FolderKind.NOT_MAIL,
    **dict.fromkeys(("\\all", "\\flagged", "\\important"), FolderKind.VIRTUAL),
}
# What servers call such namespaces. Further down, these are ordinary names.
_NAMESPACES = {
    **dict.fromkeys(
        ("shared", "sharedfolders", "public", "publicfolders", "otherusers"), FolderKind.SHARED
    ),
    "virtual": FolderKind.VIRTUAL,
}
_NOT_MAIL = """calendar, contacts, emailed contacts, suggested contacts, chat, chats, tasks,
        journal, memos,
    sync issues, conversation history, rss feeds, rss subscriptions"""
# Anywhere in a name. moved-out.sieve repeats these, to spare the daemon a visit.
_TRASH_WORDS = ("trash", "deleted")
_SPAM_WORD = re.compile(r"spam|junk|quarant|phish|спам")
_NOT_SPAM = re.compile(r"(?:not|non|no|kein)(?:spam|junk)")
_IN_UTF_7 = re.compile(r"&[A-Za-z0-9+,]*-")
_OLD = re.compile(r"^old|old$|archived?$")  # "Old spam", "Spam archive"


def _letters(name: str) -> str:
    """Without case, accents, numbers or punctuation: "Junk2024" is "junk"."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", name.casefold())))


_KINDS = {_letters(name): kind for kind, names in _NAMES.items() for name in names.split(",")}
_TOP_KINDS = dict.fromkeys(map(_letters, _NOT_MAIL.split(",")), FolderKind.NOT_MAIL)


def kind_of(path: Sequence[str], flags: Iterable[str] = ()) -> FolderKind:
    """`path` is the folder's name, split at its separator. `flags` are its own and its parents'."""
    parts = [part for part in path if part.upper() != "INBOX"]
    if not parts:
        return FolderKind.INBOX
    names = [name for part in parts if part[:1] != "[" and (name := _letters(part))]  # "[Gmail]"
    kinds = {_FLAGS[flag] for flag in map(str.lower, flags) if flag in _FLAGS}
    if names and names[0] in _NAMESPACES and len(parts) > 1 and path[0] == parts[0]:
        return _NAMESPACES[names[0]]
    if FolderKind.JUNK in kinds and FolderKind.TRASH not in kinds:
        return FolderKind.JUNK
    kinds.update(map(_kind_of_name, names), (_TOP_KINDS[n] for n in names[:1] if n in _TOP_KINDS))
    if FolderKind.JUNK in kinds and len(names) > 1:
        kinds.add(FolderKind.SUSPECT)
    return min(kinds, key=lambda kind: kind.value, default=FolderKind.OTHER)


def split_name(name: str, separators: str = "./") -> list[str]:
    """For a name from a file or a script. On disk, servers write it as they do in IMAP."""
    if _IN_UTF_7.search(name):
        with suppress(UnicodeError):
            name = imap_utf7.decode(name.encode())
    return re.split(f"[{separators}]", name.strip(separators))


def _kind_of_name(name: str) -> FolderKind:
    if kind := _KINDS.get(name) or _KINDS.get(_OLD.sub("", name)):
        return kind
    if any(word in name for word in _TRASH_WORDS):
        return FolderKind.TRASH
    if _SPAM_WORD.search(name) and not _NOT_SPAM.search(name):
        return FolderKind.SUSPECT
    return FolderKind.OTHER


def is_for_old_mail(name: str) -> bool:
    """Such as "Old spam" or "Junk2024", where new mail does not belong."""
    return bool(_OLD.search(_letters(name))) or any(map(str.isdigit, name))
