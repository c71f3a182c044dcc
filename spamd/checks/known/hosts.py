"""What kind of place a host is."""

import re
from enum import StrEnum
from functools import lru_cache


class HostKind(StrEnum):
    OTHER = "other"
    FREE_MAIL = "free-mail"
    SHORTENER = "shortener"
    FREE_HOSTING = "free-hosting"  # anyone can have a page or a sender there in a minute
    MAILING_SERVICE = "mailing-service"  # counts clicks for its customers
    POPULAR = "popular"  # what any signature or footer links to
    INSTITUTION = "institution"  # a government or a university
    CHEAP_SUFFIX = "cheap-suffix"
    ADDRESS = "address"  # a public IP address, bare or spelled out in a name
    LOCAL = "local"


# A link to one of these says nothing of what a message is for.
UNREMARKABLE = frozenset({HostKind.POPULAR, HostKind.INSTITUTION, HostKind.LOCAL})

_DOMAINS = {
    HostKind.FREE_MAIL: """
        126.com 139.com 163.com aim.com aol.com bk.ru bol.com.br daum.net email.com foxmail.com
        free.fr freenet.de gmail.com gmx.at gmx.com gmx.de gmx.net googlemail.com hanmail.net
        hotmail.co.uk hotmail.com hotmail.de hotmail.es hotmail.fr hotmail.it icloud.com inbox.ru
        interia.pl laposte.net libero.it list.ru live.co.uk live.com live.fr mail.com mail.ru me.com
        msn.com naver.com o2.pl onet.pl orange.fr outlook.com outlook.de outlook.es outlook.fr
        outlook.jp proton.me protonmail.com qq.com rambler.ru rediffmail.com seznam.cz sina.com
        sohu.com t-online.de tutanota.com usa.com virgilio.it web.de wp.pl yahoo.ca yahoo.co.in
        yahoo.co.jp yahoo.co.uk yahoo.com yahoo.com.br yahoo.com.hk yahoo.de yahoo.es yahoo.fr
        yahoo.it yandex.com yandex.ru yeah.net ymail.com zohomail.com
    """,
    HostKind.SHORTENER: """
        adf.ly bit.do bit.ly buff.ly clck.ru cutt.ly cutt.us did.li encurtador.com.br fanlink.to
        is.gd l.ead.me linktr.ee lnk.to ow.ly page.link qrco.de rb.gy rebrand.ly s.id shorturl.at
        snip.ly surl.li t.co t.ly tiny.cc tinyurl.com tr.ee u.to urlz.fr v.gd x.gd zpr.io
    """,
    HostKind.FREE_HOSTING: """
        000webhostapp.com amplifyapp.com appdomain.cloud appspot.com azurefd.net azurestaticapps.net
        azurewebsites.net backblazeb2.com cloudapp.azure.com cloudflare-ipfs.com cloudfunctions.net
        core.windows.net ddns.net digitaloceanspaces.com duckdns.org dweb.link dynv6.net
        firebaseapp.com firebasestorage.googleapis.com fleek.co glitch.me godaddysites.com
        herokuapp.com hopto.org ipfs.io linodeobjects.com mybluehost.me myftp.org netlify.app
        ngrok-free.app ngrok.io on.aws ondigitalocean.app onmicrosoft.com onrender.com pages.dev
        r2.dev repl.co replit.app ru.com run.app sa.com script.google.com
        storage.cloud.google.com storage.googleapis.com surge.sh sytes.net telegra.ph
        translate.goog trycloudflare.com vercel.app w3s.link wasabisys.com web.app webflow.io
        webnode.page weebly.com weeblysite.com wixsite.com workers.dev za.com zapto.org
    """,
    HostKind.MAILING_SERVICE: """
        actionnetwork.org acemlna.com activehosted.com awstrack.me aweber.com beehiiv.com
        brevo.com campaign-archive.com ccsend.com cleverreach.com cmail19.com cmail20.com
        constantcontact.com convertkit-mail.com convertkit-mail2.com createsend.com createsend1.com
        customeriomail.com e2ma.net eloqua.com en25.com exacttarget.com exct.net govdelivery.com
        hubspotemail.net hubspotlinks.com intercom-mail.com kit-mail3.com klaviyo.com klclick.com
        klclick1.com klclick2.com klclick3.com kmail-lists.com list-manage.com mailchi.mp
        mailchimp.com mailchimpapp.net mailerlite.com mailgun.net mailgun.org mailjet.com
        mandrillapp.com mcsv.net mjt.lu mlsend.com myngp.com ngpvan.com omnisend.com pardot.com
        pstmrk.it rs6.net sendgrid.net sendibm1.com sendibm3.com sendibt2.com sendibt3.com
        shopifyemail.com sparkpostmail.com sparkpostmail1.com substack.com zendesk.com
    """,
    HostKind.POPULAR: """
        aka.ms apple.com avast.com avg.com bsky.app facebook.com github.com gitlab.com goo.gl
        google.com instagram.com linkedin.com microsoft.com office.com pinterest.com spotify.com
        threads.net tiktok.com twitter.com vimeo.com w3.org webex.com wikipedia.org x.com youtu.be
        youtube.com zoom.us
    """,
    HostKind.INSTITUTION: """
        ac.at ac.jp ac.uk admin.ch edu edu.au europa.eu gc.ca go.jp gouv.fr gov gov.au gov.uk mil
        nhs.uk
    """,
    HostKind.CHEAP_SUFFIX: """
        autos bar beauty best bid biz.id biz.ua boats bond buzz cam casa cf cfd christmas click club
        cyou date digital download fit forum fun ga gq hair help homes icu lat life link live loan
        lol makeup men ml mom monster motorcycles my.id online pics pw quest racing rest review sbs
        shop site skin space store stream su tk top trade uno vip web.id website win work world xyz
        yachts
    """,
    HostKind.LOCAL: "home home.arpa internal lan local localdomain localhost",
}
_KINDS = {domain: kind for kind, domains in _DOMAINS.items() for domain in domains.split()}
_PRIVATE_ADDRESS = re.compile(r"(?:10|127|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.[\d.]+$")
_ADDRESS = re.compile(r"(?:\d{1,3}[.-]){3}\d{1,3}\b|(?:\d{8,}|0x[0-9a-f]+)$")
_MOST_LABELS = 4


@lru_cache(maxsize=4096)
def host_kind(host: str) -> HostKind:
    """By the longest ending that is known."""
    if _ADDRESS.match(host):
        return HostKind.LOCAL if _PRIVATE_ADDRESS.match(host) else HostKind.ADDRESS
    labels = host.split(".")[-_MOST_LABELS:]
    for start in range(len(labels)):
        if kind := _KINDS.get(".".join(labels[start:])):
            return kind
    return HostKind.OTHER
