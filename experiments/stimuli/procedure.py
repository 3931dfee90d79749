"""What a participant goes through, apart from the trials themselves, and the researcher's files that say so."""

import html
import re
import tomllib
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt

from bayes.messages import listed, suggest

DATA = Path(__file__).with_name("data")
PLACES = ("server", "jatos", "download")


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """How an experiment runs. Each field is the flag of ``blicket stimuli`` with the same name.

    Parameters
    ----------
    consent
        The consent form: Markdown, HTML or plain text. Without it, none is shown. Its required fields must be
        completed, and what is entered is saved with the answers.
    instructions
        The instructions, in the same formats, in place of the built-in ones.
    words
        A text file with one novel word per line, in place of the built-in ones.
    wording
        A TOML file that replaces any of the page's own sentences, as for another language.
    per_participant
        The most trials that one person gets.
    attention_checks
        The number of attention checks that one person gets, in addition to the trials.
    save_to
        Where answers go: ``"server"`` (``serve.py``), ``"jatos"``, an address to post to, or ``"download"``, which
        leaves them on the participant's computer. A page that cannot save stops before the first trial.
    completion_url
        Where people are sent once their answers are saved, such as Prolific's completion link.

    Examples
    --------
    >>> from experiments.stimuli import Procedure
    >>> Procedure(save_to="jatos", per_participant=8).attention_checks
    2
    """

    consent: str | Path | None = None
    instructions: str | Path | None = None
    words: str | Path | None = None
    wording: str | Path | None = None
    per_participant: int = 12
    attention_checks: int = 2
    save_to: str = "server"
    completion_url: str | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.per_participant <= 500:
            raise ValueError(f"--per-participant must be from 1 to 500, not {self.per_participant:,}.")
        if not 0 <= self.attention_checks <= 20:
            raise ValueError(f"--attention-checks must be from 0 to 20, not {self.attention_checks:,}.")
        if self.save_to not in PLACES and not _is_address(self.save_to):
            raise ValueError(f"--save-to {self.save_to!r} is neither {listed(PLACES)} nor a whole https:// address.")
        if self.completion_url is not None and not _is_address(self.completion_url):
            raise ValueError(
                f"--completion-url {self.completion_url!r} is no https:// address. Give the link, not the code."
            )


def _is_address(text: str) -> bool:
    parts = urlsplit(text)
    return parts.scheme in ("http", "https") and bool(parts.hostname) and not re.search(r"\s", text)


def _text(path: str | Path) -> str:
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no file {path}. Check the path.")
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    if not text.strip():
        raise ValueError(f"{path} is empty. Fill it in, or leave it out.")
    return text


def read_document(path: str | Path) -> str:
    """A consent form or instructions, as HTML. Only in an HTML file are tags taken for tags."""
    ending = Path(path).suffix.lower()
    if ending in (".html", ".htm"):
        return _text(path)
    if ending in (".md", ".markdown"):
        return _from_markdown(path)
    if ending in (".txt", ""):
        return f'<p class="plain">{html.escape(_text(path).strip())}</p>'
    raise ValueError(f"{path} cannot be shown in the page. Save it as Markdown (.md), HTML (.html) or text (.txt).")


def _from_markdown(path: str | Path) -> str:
    """An item of a task list, ``- [ ] text``, becomes a box that must be ticked."""
    if re.search(r"<(input|select|textarea)\b", text := _text(path), re.IGNORECASE):
        raise ValueError(
            f"{path} has HTML fields, which Markdown would show as text. Write each required box as '- [ ] text', "
            "or save the form as HTML (.html)."
        )
    return re.sub(
        r"<li>\s*(<p>)?\[[ xX]?\]\s(.*?)(?=</p>|</li>|\s*<[uo]l)",
        r'<li class="box">\1<label><input type="checkbox" required> \2</label>',
        MarkdownIt("js-default").render(text),
        flags=re.DOTALL,
    )


def read_words(path: str | Path | None, needed: int) -> list[str]:
    """The novel words in a file, or the built-in ones. There must be at least ``needed``."""
    words = [word for line in _text(path or DATA / "words.txt").splitlines() if (word := " ".join(line.split()))]
    if again := [word for word, n in Counter(map(str.casefold, words)).items() if n > 1]:
        raise ValueError(f"{path} has {listed(again, 3)} more than once. Keep one of each.")
    if several := [word[:40] for word in words if re.search("[,;|]", word)]:
        raise ValueError(f"{path} has the line {several[0]!r}. Write one word per line, with nothing else.")
    if len(words) < needed:
        raise ValueError(
            f"A participant gets {needed} trials, each with its own word, and {path or 'the built-in list'} has "
            f"{len(words)}. Give more with --words, one per line, or lower --per-participant."
        )
    return words


def read_wording(path: str | Path | None) -> dict[str, str]:
    """The page's sentences by name: the built-in ones, with those in the file in their place."""
    wording = tomllib.loads(_text(DATA / "wording.toml"))
    try:
        changes = tomllib.loads(_text(path)) if path else {}
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f'{path} cannot be read ({error}). Write one name = "sentence" per line.') from None
    for name, text in changes.items():
        if name not in wording:
            raise ValueError(f"{path}: the page has no sentence {name!r}. {suggest(name, wording)}")
        if not isinstance(text, str) or not text.strip():
            raise ValueError(f'{path}: {name} needs a sentence in quotes, as in {name} = "{wording[name]}".')
        if (blanks := _blanks(wording[name])) != _blanks(text):
            needed = " and ".join(sorted(blanks)) or "nothing"
            raise ValueError(f'{path}: {name} must have {needed} in braces, as in "{wording[name]}".')
    translated = changes.get("language", "en").lower().partition("-")[0] != "en"
    if translated and (left := [name for name in wording if name not in {*changes, "direction"}]):
        warnings.warn(
            f"{path} lacks {listed(left, len(left))}, so the page shows these sentences in English. "
            f"Copy them from {DATA / 'wording.toml'}, and translate them.",
            stacklevel=2,
        )
    return wording | changes


def _blanks(text: str) -> set[str]:
    return set(re.findall(r"\{\w+\}", text))
