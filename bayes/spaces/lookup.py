"""Finding what a label means: as typed first, then forgiving case and spacing."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from bayes.messages import suggest
from bayes.tables import fold

Spellings = Callable[[], Iterable[tuple[str, int]]]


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
        self._indexes: dict[tuple[int, bool], dict[str, list[int]]] = {}

    def after(self, tiers: Sequence[Spellings], describe: Callable[[int], str] | None = None) -> "Lookup":
        """With other tiers to try first."""
        return Lookup([*tiers, *self.tiers], describe or self.describe, self.otherwise)

    def find(self, label: str) -> int:
        for matches in self._matches(label):
            if len(matches) == 1:
                return matches[0]
            if matches:
                candidates = "; ".join(self.describe(match) for match in matches[:12])
                more = f"; and {len(matches) - 12:,} more" if len(matches) > 12 else ""
                raise ValueError(f"The label {label!r} is ambiguous. Use one of these ids: {candidates}{more}.")
        if self.otherwise and (number := self.otherwise(label)) is not None:
            return number
        known = (spelling for tier in self.tiers for spelling, _ in tier())
        raise ValueError(f"The label {label!r} is unknown. {suggest(label, known)}")

    def _matches(self, label: str) -> Iterator[list[int]]:
        for folded in (False, True):
            for position, tier in enumerate(self.tiers):
                if (position, folded) not in self._indexes:
                    index: dict[str, list[int]] = {}
                    for spelling, number in tier():
                        index.setdefault(fold(spelling) if folded else spelling, []).append(number)
                    self._indexes[position, folded] = index
                yield list(dict.fromkeys(self._indexes[position, folded].get(fold(label) if folded else label, ())))
