"""A toy German-English grammar with two domains.

Many words have two translations: news prefers the first (Bank is a bank), talks the second (a
bench). The domains also talk about different people. So a model trained on news is fluent on
talks, but wrong in a way that raters notice.
"""

from random import Random
from typing import Literal, NamedTuple

Domain = Literal["news", "talks"]

_OWN_SENSE = {"news": 0.7, "talks": 0.95}  # how often a domain uses its own translation
_OWN_PEOPLE = 0.8


def _entries(text: str) -> list[list[str]]:
    return [entry.split() for entry in text.split(",")]


# Gender, German, English.
_PEOPLE = {
    "news": _entries(
        "m Minister minister, f Regierung government, m Präsident president, f Partei party,"
        "n Parlament parliament, f Polizei police, m Richter judge, f Firma company"
    ),
    "talks": _entries(
        "n Kind child, f Mutter mother, m Lehrer teacher, m Freund friend, f Ärztin doctor,"
        "n Mädchen girl, m Vater father, f Schwester sister"
    ),
}
_THINGS = _entries(
    "f Bank bank/bench, n Schloss castle/lock, n Gericht court/dish, m Kurs price/course,"
    "n Netz network/net, f Karte ticket/map, f Decke ceiling/blanket, m Schein banknote/glow,"
    "f Geschichte history/story, m Flügel wing/piano, n Haus house, m Plan plan, n Buch book,"
    "f Stadt city, m Brief letter, n Bild picture, f Brücke bridge, m Garten garden"
)
_ADJECTIVES = _entries(
    "neu new, alt old, klein minor/little, groß major/big, schön beautiful, wichtig important,"
    "schwer severe/heavy, bekannt famous"
)
# Present, participle and infinitive, in German and then in English.
_VERBS = _entries(
    "kauft gekauft kaufen purchases/buys purchased/bought purchase/buy,"
    "braucht gebraucht brauchen requires/needs required/needed require/need,"
    "bekommt bekommen bekommen receives/gets received/got receive/get,"
    "prüft geprüft prüfen examines/checks examined/checked examine/check,"
    "sieht gesehen sehen sees saw see, findet gefunden finden finds found find,"
    "liebt geliebt lieben loves loved love, vergisst vergessen vergessen forgets forgot forget"
)
_TIMES = _entries("heute today, jetzt now, manchmal sometimes, vielleicht perhaps/maybe")


class Word(NamedTuple):
    """One word of a reference, with what a careless system might put in its place."""

    english: str
    other_sense: str
    german: str


class Sentence(NamedTuple):
    source: str
    words: list[Word]

    @property
    def reference(self) -> str:
        return spell([word.english for word in self.words])


def spell(words: list[str]) -> str:
    text = " ".join(words)
    return f"{text[:1].upper()}{text[1:]}."


class Grammar:
    def __init__(self, domain: Domain, random: Random) -> None:
        self.domain, self.random = domain, random

    def sentence(self) -> Sentence:
        """One of five patterns, four of which order their words differently in German."""
        subject, subject_en = self._person()
        thing, thing_en = self._thing()
        present, participle, infinitive, *forms = self.random.choice(_VERBS)
        does, did, do = (self._word(present, form) for form in forms)
        match self.random.randrange(5):
            case 0:
                german, english = [subject, present, thing], [*subject_en, does, *thing_en]
            case 1:
                time = self._word(*self.random.choice(_TIMES))
                german = [time.german, present, subject, thing]
                english = [time, *subject_en, does, *thing_en]
            case 2:
                german, english = [subject, "hat", thing, participle], [*subject_en, did, *thing_en]
            case 3:
                german = [subject, "kann", thing, "nicht", infinitive]
                english = [*subject_en, self._word("kann", "cannot/can't"), do, *thing_en]
            case _:
                speaker, speaker_en = self._person()
                german = [speaker, "sagt, dass", subject, thing, present]
                says = [self._word("sagt", "says"), self._word("dass", "that")]
                english = [*speaker_en, *says, *subject_en, does, *thing_en]
        return Sentence(spell(german), english)

    def _word(self, german: str, english: str) -> Word:
        senses = english.split("/")
        if (self.random.random() < _OWN_SENSE[self.domain]) == (self.domain == "talks"):
            senses.reverse()
        return Word(senses[0], senses[-1], german)

    def _person(self) -> tuple[str, list[Word]]:
        own = self.random.random() < _OWN_PEOPLE
        people = _PEOPLE["news" if own == (self.domain == "news") else "talks"]
        gender, noun, english = self.random.choice(people)
        article = {"m": "der", "f": "die", "n": "das"}[gender]
        return f"{article} {noun}", [self._word(article, "the"), self._word(noun, english)]

    def _thing(self) -> tuple[str, list[Word]]:
        gender, noun, english = self.random.choice(_THINGS)
        words = [self._word({"m": "den", "f": "die", "n": "das"}[gender], "the")]
        if self.random.random() < 0.6:
            stem, adjective = self.random.choice(_ADJECTIVES)
            words.append(self._word(stem + ("en" if gender == "m" else "e"), adjective))
        words.append(self._word(noun, english))
        return " ".join(word.german for word in words), words
