"""Rebuild the built-in taxonomy tables from Debian's wordnet-base and timm's list of ILSVRC-2012 classes.

Usage: python scripts/build_wordnet.py [/usr/share/wordnet/data.noun]
"""

import lzma
import sys
from pathlib import Path

from timm.data import ImageNetInfo

DATA = Path(__file__).parent.parent / "bayes" / "data"


def synset_row(line: str) -> str:
    """A line of data.noun, laid out as in wndb(5), as: id, parents, name, synonyms."""
    fields = line.partition("|")[0].split()
    words_end = 4 + 2 * int(fields[3], 16)
    words = [word.replace("_", " ") for word in fields[4:words_end:2]]
    pointers = fields[words_end + 1 :]
    # "@" is a hypernym. "@i" is an instance's class, without which every proper noun would be a root.
    parents = [f"n{pointers[at + 1]}" for at in range(0, 4 * int(fields[words_end]), 4) if pointers[at] in ("@", "@i")]
    return "\t".join([f"n{fields[0]}", " ".join(parents), words[0], "|".join(words[1:])])


def main(source: str = "/usr/share/wordnet/data.noun") -> None:
    lines = Path(source).read_text(encoding="ascii").splitlines()
    rows = ["child\tparent\tname\tsynonyms", *(synset_row(line) for line in lines if not line.startswith(" "))]
    (DATA / "wordnet.tsv.xz").write_bytes(lzma.compress("\n".join(rows).encode()))
    (DATA / "imagenet.txt").write_text("\n".join(ImageNetInfo("imagenet-1k").label_names()) + "\n", encoding="ascii")


if __name__ == "__main__":
    main(*sys.argv[1:])
