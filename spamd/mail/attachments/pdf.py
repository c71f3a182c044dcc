"""The text and links of a PDF's first pages, a QR code on the first, and the files inside it."""

import ctypes
from collections.abc import Iterator
from itertools import islice

import pypdfium2
from pypdfium2 import raw

from spamd.mail.attachments.contents import Contents, Member
from spamd.mail.attachments.files import MAX_FILE_LINKS, MAX_TEXT
from spamd.mail.attachments.images import read_codes
from spamd.mail.excerpt import Link
from spamd.mail.text import link_to

_PAGES = 3
_PIXELS = 1100  # along a page's longer side
_MOST_FILES = 20
_CODE_STROKES = 100  # a QR code that is drawn, and no picture, has more
_LONGEST_LINK = 4000


def read_pdf(data: bytes) -> Contents:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code != raw.FPDF_ERR_PASSWORD:
            raise
        return Contents()  # banks lock statements, so that is no sign of anything
    with document:
        contents = Contents()
        for number, page in enumerate(islice(document, _PAGES)):
            if not number and _may_show_a_code(page):
                contents = read_codes(_picture_of(page))
            contents.links += islice(_links(document, page), MAX_FILE_LINKS)
            text = page.get_textpage()
            if count := min(text.count_chars(), MAX_TEXT):
                contents.text += text.get_text_range(0, count, errors="replace") + "\n"
            if len(contents.text) >= MAX_TEXT:
                break
        files = map(document.get_attachment, range(min(document.count_attachments(), _MOST_FILES)))
        contents.members = [Member.of(one.get_name(), bytes(one.get_data())) for one in files]
    return contents


def _may_show_a_code(page: pypdfium2.PdfPage) -> bool:
    """Drawing a page costs more than all the rest."""
    strokes = 0
    for number in range(raw.FPDFPage_CountObjects(page)):
        shape = raw.FPDFPage_GetObject(page, number)
        if (kind := raw.FPDFPageObj_GetType(shape)) == raw.FPDF_PAGEOBJ_PATH:
            strokes += raw.FPDFPath_CountSegments(shape)
        if kind in (raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_FORM) or strokes > _CODE_STROKES:
            return True
    return False


def _picture_of(page: pypdfium2.PdfPage) -> object:
    scale = _PIXELS / max(page.get_size())
    return page.render(scale, grayscale=True, no_smoothimage=True).to_pil()


def _links(document: pypdfium2.PdfDocument, page: pypdfium2.PdfPage) -> Iterator[Link]:
    place, link = ctypes.c_int(0), raw.FPDF_LINK()
    while raw.FPDFLink_Enumerate(page, place, link):
        target = ctypes.create_string_buffer(_LONGEST_LINK)
        raw.FPDFAction_GetURIPath(document, raw.FPDFLink_GetAction(link), target, _LONGEST_LINK)
        if target.value:
            yield link_to(target.value.decode(errors="replace"))
