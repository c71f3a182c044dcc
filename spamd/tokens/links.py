"""Tokens of where a message's links lead."""

from spamd.mail.domains import as_shown
from spamd.mail.excerpt import Excerpt
from spamd.mail.links import Target
from spamd.mail.normalise import normalise
from spamd.tokens.feature_text import Cut, Family, FeatureText
from spamd.tokens.shapes import outline


def link_features(excerpt: Excerpt, targets: list[Target]) -> list[FeatureText]:
    hosts = dict.fromkeys([f"{target.scheme} {target.host}" for target in targets])
    paths = "\n".join([target.path for target in targets])
    shown = " ".join([link.shown[:60] for link in excerpt.links])
    return [
        FeatureText(
            Family.HOSTS, "link", normalise(" ".join(map(as_shown, hosts))), pairs=Family.HOSTS
        ),
        FeatureText(Family.LINKS, "link path", normalise(paths)),
        FeatureText(Family.LINKS, "link shape", outline(paths), Cut.LINES),
        FeatureText(Family.UNSEEN, "link text", normalise(shown)),
    ]
