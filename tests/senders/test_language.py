import pytest

from spamd.checks import language
from spamd.checks.known.languages import COMMON_WORDS

TEXTS = {
    "en": "Thanks for the drawings. We have looked at them, and would like to meet next week,"
    " when the builder is back from his holiday.",
    "de": "Vielen Dank für die Zeichnungen. Wir haben sie uns angesehen und möchten uns nächste"
    " Woche treffen, wenn der Bauleiter zurück ist.",
    "fr": "Merci pour les dessins. Nous les avons regardés et nous aimerions vous voir la semaine"
    " prochaine, au retour du chef de chantier.",
    "es": "Hola Ana, gracias por los planos. Ya los hemos visto y queremos reunirnos la semana que"
    " viene, cuando vuelva el jefe de obra.",
    "it": "Ciao Anna, grazie dei disegni. Li abbiamo visti e vorremmo parlare di questo la prossima"
    " settimana, anche con il capo cantiere.",
    "pt": "Olá Ana, obrigado pelos desenhos. Já os vimos e gostaríamos de marcar uma reunião com"
    " você na próxima semana, depois das férias.",
    "nl": "Bedankt voor de tekeningen. Wij hebben ze bekeken en willen volgende week graag"
    " afspreken, als de aannemer terug is van vakantie.",
    "pl": "Dziękujemy za rysunki. Już je obejrzeliśmy i myślę, że warto spotkać się w przyszłym"
    " tygodniu, kiedy kierownik wróci z urlopu.",
}
FOOTER = "\nTo leave this list, send a message with the word unsubscribe in the body of your mail."


@pytest.mark.parametrize("code", COMMON_WORDS)
def test_common_words_say_what_the_detector_would(code, monkeypatch):
    assert language.detector().detect(TEXTS[code]).language == code
    monkeypatch.delattr(language, "detector")
    assert language.language_of(TEXTS[code]) == code


def test_no_common_word_speaks_for_two_languages():
    words = " ".join(COMMON_WORDS.values()).split()
    assert len(words) == len(set(words))


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("ru", "Спасибо за чертежи. Мы их посмотрели и хотели бы встретиться на той неделе. "),
        ("ja", "図面をありがとうございました。拝見しましたので、来週お会いできればと思います。"),
        ("sv", "Tack för ritningarna. Vi har tittat på dem och vill gärna ses nästa vecka. "),
        ("da", "Vi er glade for at have fået tegningerne, og kommer forbi om to uger. "),
    ],
)
def test_neither_a_footer_nor_a_few_shared_words_make_a_text_english(code, text):
    assert language.language_of(text * 3 + FOOTER) == code
