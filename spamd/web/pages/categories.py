"""The page of a user's categories, and its suggestions for their Inbox."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from spamd.categories.classifier import INBOX, Guess
from spamd.categories.user_model import Filed
from spamd.feedback.filing import add_category_labels, category_label, category_of, keywords_in
from spamd.feedback.imap.moving import Mover
from spamd.mail.folder_names import kind_of, split_name
from spamd.store.queries import categories
from spamd.store.queries.search import Query
from spamd.store.records import Kind
from spamd.training.edits import ChooseSorting
from spamd.training.maintenance import edit
from spamd.web.auth.login import session
from spamd.web.context import Context, Item

_PRECISIONS = {0.8: "4 times in 5", 0.9: "9 in 10", 0.95: "19 in 20", 0.99: "99 in 100"}

_LATEST = 200  # deliveries, among which suggestions are looked for
_WORDS, _SAMPLE = 8, 20


class Category(NamedTuple):
    name: str
    labels: int
    words: list[str]
    guessed: int
    right: int


def by_category(context: Context, items: Sequence[Item]) -> dict[str, list[Item]]:
    """Where each message is filed, or else where it is likeliest to belong."""
    groups = defaultdict(list)
    for item, (folder, guess) in zip(items, _places(context, items), strict=True):
        groups[folder or (guess.category if guess else "No category")].append(item)
    return groups


def _places(context: Context, items: Sequence[Item]) -> list[tuple[str, Guess | None]]:
    """For the viewer's own good mail: the names of folders are private."""
    user = session().user
    with context.queries.opened() as db:
        folders = categories.folders_of(db, user)
    own = [one.message for one in items if _is_own_good_mail(one)]
    texts = context.queries.texts(own)
    return [
        (folders.get(text.identity, ""), context.pipeline.sorting(text.excerpt, user).folder)
        if (text := texts.get(one.message))
        else ("", None)
        for one in items
    ]


def _is_own_good_mail(item: Item) -> bool:
    return session().viewer.owns(item.delivery.user) and item.kind in (Kind.HAM, Kind.UNSURE)


class CategoryPages:
    def __init__(self, context: Context) -> None:
        self._context = context

    def routes(self) -> Blueprint:
        routes = Blueprint("categories", __name__)
        routes.get("/folders")(self.folders)
        routes.post("/folders")(self.choose)
        routes.post("/file")(self.file)
        return routes

    def folders(self) -> ResponseReturnValue:
        context, user = self._context, session().user
        items = context.items(session().viewer, Query(limit=_LATEST)) if user else []
        suggestions = [
            (item, guess)
            for item, (folder, guess) in zip(items, _places(context, items), strict=True)
            if guess and not guess.sure and guess.category != INBOX and folder in ("", INBOX)
        ]
        suggestions.sort(key=lambda one: -one[1].probability)
        choice = context.pipeline.categories.choice_of(user)
        return render_template(
            "folders.html",
            choice=choice,
            precisions={choice.precision: f"{choice.precision:.1%} of the time"} | _PRECISIONS,
            categories=self._categories(user),
            suggestions=suggestions[:50],
        )

    def choose(self) -> ResponseReturnValue:
        precision, user = request.form.get("precision", 0.0, float), session().user
        if not (user and 0.5 <= precision < 1):
            abort(400, "Sign in as a user, and choose how often sorting must be right.")
        edit(self._context.settings, ChooseSorting(user, "enabled" in request.form, precision))
        self._context.pipeline.categories.refresh(user)
        return redirect(url_for(".folders"), 303)

    def file(self) -> ResponseReturnValue:
        context, user, name = self._context, session().user, request.form.get("category", "")
        items = context.items_with(session().viewer, [request.form.get("id", "")])
        item = next((one for one in items if session().viewer.owns(one.delivery.user)), None)
        if not (item and (message := context.queries.texts([item.message]).get(item.message))):
            abort(404, "You have no such message, or its text is no longer kept.")
        keyword = "".join(keywords_in([name], context.settings)[:1])
        folder = "" if keyword else category_of(name, kind_of(split_name(name)))
        if not (keyword or folder):
            abort(400, "Mail cannot be sorted into that folder.")
        label = category_label(message, folder)
        label.arrived, label.also = item.delivery.time, keyword
        add_category_labels(context.settings, user, [label])
        context.pipeline.categories.refresh(user)
        mover = Mover(context.settings, context.users)
        moved = (
            folder and mover.reaches(user) and mover.to_folder(user, message, label.arrived, folder)
        )
        return redirect(url_for(".folders", filed="moved" if moved else "learned"), 303)

    def _categories(self, user: str) -> list[Category]:
        if not (model := self._context.pipeline.categories.model_of(user)):
            return []
        labels = defaultdict[str, list[Filed]](list)
        with self._context.queries.opened() as db:
            for label in categories.labels_of(db, user):
                for name in filter(None, (label.folder, *label.keywords)):
                    labels[name].append(label)
        record = defaultdict[str, list[bool]](list)
        for keyword, fits in model.fits.items():
            for fit in fits.values():
                if fit.guess and not fit.weak and keyword in ("", fit.guess.category):
                    record[fit.guess.category].append(fit.guess.category == fit.category)
        return [
            Category(
                name,
                len(filed),
                model.telling_words(name, [one.excerpt for one in filed[-_SAMPLE:]], _WORDS),
                len(record[name]),
                sum(record[name]),
            )
            for name, filed in sorted(labels.items())
        ]
