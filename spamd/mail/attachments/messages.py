"""Messages that are attached as files: `.eml`, and Outlook's `winmail.dat`."""

import compressed_rtf  # noqa: F401 (tnefparse would import it too late)
from tnefparse import TNEF

from spamd.mail.attachments.contents import Contents, Member
from spamd.mail.attachments.office import read_rtf
from spamd.mail.attachments.texts import read_page
from spamd.mail.headers import split_message
from spamd.mail.mime.charsets import decode_text
from spamd.mail.mime.transfer import decode_body
from spamd.mail.read import read_arrival


def read_mail(data: bytes) -> Contents:
    excerpt, files = read_arrival(split_message(data))
    members = [
        Member.of(one.attachment.name, decode_body(one.encoded, one.encoding, [])) for one in files
    ]
    return Contents(f"{excerpt.header('subject')}\n{excerpt.text}", excerpt.links, members=members)


def read_tnef(data: bytes) -> Contents:
    message = TNEF(data, do_checksum=False)
    if message.htmlbody:
        contents = read_page(_text(message.htmlbody))
    elif message.body or not message.has_body():
        contents = Contents(_text(message.body or ""))
    else:
        contents = read_rtf(message.rtfbody)
    contents.members = [Member.of(one.long_filename(), one.data) for one in message.attachments]
    return contents


def _text(body: str | bytes) -> str:
    return body if isinstance(body, str) else decode_text(body)
