"""The links in an image's QR codes."""

from io import BytesIO
from typing import Any

import zxingcpp
from PIL import Image, TiffImagePlugin, WebPImagePlugin

from spamd.mail.attachments.contents import Contents
from spamd.mail.excerpt import QR_CODE, Link
from spamd.mail.text import find_links

MOST_PIXELS = 25_000_000
_SMALLEST_CODE = 21  # modules
_ENOUGH = 1000, 1000  # a larger JPEG is decoded at a fraction of its size
_QR_CODES = zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode)

Image.preinit()
_FORMATS = [
    *("PNG", "JPEG", "GIF", "BMP"),
    *(WebPImagePlugin.WebPImageFile.format, TiffImagePlugin.TiffImageFile.format),
]


def read_image(data: bytes) -> Contents:
    image: Image.Image = Image.open(BytesIO(data), formats=_FORMATS)
    image.draft("L", _ENOUGH)
    if min(image.size) < _SMALLEST_CODE or image.width * image.height > MOST_PIXELS:
        return Contents()
    if image.has_transparency_data:  # it is shown on white
        image, picture = Image.new("L", image.size, "white"), image.convert("LA")
        image.paste(picture.getchannel("L"), mask=picture.getchannel("A"))
    return read_codes(image.convert("L"))


def read_codes(image: Any) -> Contents:
    codes = zxingcpp.read_barcodes(image, _QR_CODES, try_rotate=False)
    links = [Link(link.target, QR_CODE) for code in codes for link in find_links(code.text)]
    return Contents("".join(f"{link.target}\n" for link in links), links)
