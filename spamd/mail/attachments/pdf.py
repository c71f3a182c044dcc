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
_MOST_SHAPES = 200  # with more, it is quicker to draw the page than to ask where they are
_QUIET_ZONE = 16  # pixels around a code
_LONGEST_LINK = 4000

type _Box = tuple[float, float, float, float]  # left, bottom, right and top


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
            if not number and (boxes := _pictures(page)):
                contents = read_codes(_drawn(page, boxes))
            contents.links += islice(_links(document, page), MAX_FILE_LINKS)
            text = page.get_textpage()
            if count := min(text.count_chars(), MAX_TEXT):
                contents.text += text.get_text_range(0, count, errors="replace") + "\n"
            if len(contents.text) >= MAX_TEXT:
                break
        files = map(document.get_attachment, range(min(document.count_attachments(), _MOST_FILES)))
        contents.members = [Member.of(one.get_name(), bytes(one.get_data())) for one in files]
    return contents


def _pictures(page: pypdfium2.PdfPage) -> list[_Box]:
    """Where a QR code may be. Drawing all of a page would cost more than reading it."""
    images, paths, strokes = [], [], 0
    for number in range(raw.FPDFPage_CountObjects(page)):
        shape = raw.FPDFPage_GetObject(page, number)
        if (kind := raw.FPDFPageObj_GetType(shape)) == raw.FPDF_PAGEOBJ_PATH:
            strokes += raw.FPDFPath_CountSegments(shape)
            paths.append(shape)
        elif kind in (raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_FORM):
            images.append(shape)
    shapes = images + paths * (strokes > _CODE_STROKES)
    return [page.get_bbox()] if len(shapes) > _MOST_SHAPES else list(map(_box_of, shapes))


def _box_of(shape: object) -> _Box:
    left, bottom, right, top = sides = [ctypes.c_float() for _ in range(4)]
    raw.FPDFPageObj_GetBounds(shape, *sides)
    return left.value, bottom.value, right.value, top.value


def _drawn(page: pypdfium2.PdfPage, boxes: list[_Box]) -> memoryview:
    """The part of the page that holds them all, in shades of grey."""
    page.set_rotation(0)
    whole, (lefts, bottoms, rights, tops) = page.get_bbox(), zip(*boxes, strict=True)
    scale = _PIXELS / max(page.get_size())
    spare = (
        min(lefts) - whole[0],
        min(bottoms) - whole[1],
        whole[2] - max(rights),
        whole[3] - max(tops),
    )
    crop = [max(side - _QUIET_ZONE / scale, 0) for side in spare]
    if (
        crop[0] + crop[2] >= page.get_width() - 2 / scale
        or crop[1] + crop[3] >= page.get_height() - 2 / scale
    ):
        crop = [0] * 4  # they lie off the page
    picture = page.render(scale, crop=crop, grayscale=True, no_smoothimage=True)
    return memoryview(picture.buffer).cast("B").cast("B", (picture.height, picture.stride))


def _links(document: pypdfium2.PdfDocument, page: pypdfium2.PdfPage) -> Iterator[Link]:
    place, link = ctypes.c_int(0), raw.FPDF_LINK()
    while raw.FPDFLink_Enumerate(page, place, link):
        target = ctypes.create_string_buffer(_LONGEST_LINK)
        raw.FPDFAction_GetURIPath(document, raw.FPDFLink_GetAction(link), target, _LONGEST_LINK)
        if target.value:
            yield link_to(target.value.decode(errors="replace"))
