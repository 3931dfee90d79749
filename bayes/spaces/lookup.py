"""Finding what a label means: as typed first, then forgiving case and spacing."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from bayes.messages import quoted, shortened, suggest
from bayes.tables import fold
from bayes.tables.cells import composed

Spellings = Callable[[], Iterable[tuple[str, int]]]

_PHOTO = re.compile(
    r"(([^/]+)\.(?:jpe?g|jpe|jfif|png|gif|bmp|tiff?|webp|avif|jp2|p[pgbn]m|hei[cf]|hif))$", re.IGNORECASE
)


def short_names(label: str) -> tuple[str, ...]:
    """Return the file name and the stem of a label that is a photo's path, and nothing for any other label."""
    return found.groups() if "." in label and (found := _PHOTO.search(label)) else ()


def spelt_as(labels: Iterable[str], known: Iterable[str]) -> list[str]:
    """Give each label the spelling of the known label from which it differs only in Unicode form, if there is one."""
    exact = dict.fromkeys(known)
    by_form = {composed(label): label for label in exact}
    return [label if label in exact else by_form.get(composed(label), label) for label in labels]


class Lookup:
    """Labels to numbers, through tiers of (spelling, number) pairs in order of precedence.

    An exact match in any tier beats a folded one. A tier is indexed only when a search reaches it.
    ``otherwise`` is asked about a label that no tier has.
    """

    def __init__(
        self,
        tiers: Sequence[Spellings],
        describe: Callable[[int], str],
        otherwise: Callable[[str], int | None] | None = None,
    ) -> None:
        self.tiers, self.describe, self.otherwise = tiers, describe, otherwise
        self._indexes: dict[tuple[int, Callable[[str], str]], dict[str, list[int]]] = {}

    def after(self, tiers: Sequence[Spellings], describe: Callable[[int], str] | None = None) -> "Lookup":
        """Return a lookup that tries other tiers before these."""
        return Lookup([*tiers, *self.tiers], describe or self.describe, self.otherwise)

    def find(self, label: str) -> int:
        if len(matches := self._meanings(label)) != 1:
            state = "ambiguous" if matches else "unknown"
            raise ValueError(f"The label {quoted(label)} is {state}. {self.advice(label)}")
        return matches[0]

    def knows(self, label: str) -> bool:
        try:
            return len(self._meanings(label)) == 1
        except ValueError:
            return False

    def advice(self, label: str) -> str:
        """Suggest what the user may have meant by a label that is unknown or ambiguous."""
        try:
            matches = self._meanings(label)
        except ValueError as error:
            return str(error)
        if not matches:
            return suggest(label, (spelling for tier in self.tiers for spelling, _ in tier()))
        more = f"; and {len(matches) - 12:,} more" if len(matches) > 12 else ""
        return f"Use one of these ids: {'; '.join(shortened(self.describe(match)) for match in matches[:12])}{more}."

    def _meanings(self, label: str) -> list[int]:
        if matches := next(filter(None, self._matches(label)), None):
            return matches
        return [] if not self.otherwise or (number := self.otherwise(label)) is None else [number]

    def _matches(self, label: str) -> Iterator[list[int]]:
        for form in (composed, fold):
            for position, tier in enumerate(self.tiers):
                if (position, form) not in self._indexes:
                    index: dict[str, list[int]] = {}
                    for spelling, number in tier():
                        index.setdefault(form(spelling), []).append(number)
                    self._indexes[position, form] = index
                yield list(dict.fromkeys(self._indexes[position, form].get(form(label), ())))
