"""Rebuild the built-in taxonomy tables from Debian's wordnet-base and timm's list of ILSVRC-2012 classes.

Usage: python -m scripts.build_wordnet [/usr/share/wordnet]
"""

import lzma
import sys
from pathlib import Path

from timm.data import ImageNetInfo

from scripts.everyday import Sense, entries, everyday_leaves

DATA = Path(__file__).parent.parent / "bayes" / "data"


def read_sense(line: str) -> tuple[str, Sense]:
    """A line of data.noun, laid out as in wndb(5)."""
    fields = line.partition("|")[0].split()
    words_end = 4 + 2 * int(fields[3], 16)
    words = [word.replace("_", " ") for word in fields[4:words_end:2]]
    pointers = fields[words_end + 1 :]
    # "@" is a hypernym. "@i" is an instance's class, without which every proper noun would be a root.
    parents = [f"n{pointers[at + 1]}" for at in range(0, 4 * int(fields[words_end]), 4) if pointers[at] in ("@", "@i")]
    return f"n{fields[0]}", Sense(int(fields[1]), words, parents)


def main(source: str = "/usr/share/wordnet") -> None:
    senses = dict(map(read_sense, entries(Path(source, "data.noun"))))
    rows = ["child\tparent\tname\tsynonyms"]
    rows += ["\t".join([id_, " ".join(s.parents), s.words[0], "|".join(s.words[1:])]) for id_, s in senses.items()]
    (DATA / "wordnet.tsv.xz").write_bytes(lzma.compress("\n".join(rows).encode()))
    imagenet = ImageNetInfo("imagenet-1k").label_names()
    for name, leaves in {"imagenet": imagenet, "everyday": everyday_leaves(Path(source), senses, imagenet)}.items():
        (DATA / f"{name}.txt").write_text("\n".join(leaves) + "\n", encoding="ascii")


if __name__ == "__main__":
    main(*sys.argv[1:])
