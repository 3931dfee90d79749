"""Find photos on disk and read them as upright sRGB images. This module works without the ``vision`` extra."""

import hashlib
import os
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import pillow_heif
from PIL import ExifTags, Image

from perception.colours import states_colour_space, to_srgb

pillow_heif.register_heif_opener()

# Just under the size at which Pillow suspects a decompression bomb.
MAX_PIXELS = 80_000_000

# The last row's formats cannot be decoded. They are found all the same, so that an error names them.
ENDINGS = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".jp2"}
    | {".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif", ".hif"}
    | {".jxl", ".svg", ".dng", ".cr2", ".cr3", ".nef", ".arw"}
)

# What turns an image upright, for each value of the EXIF tag Orientation.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Images = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Mapping[str, Path]


def find_images(images: Images) -> dict[str, Path]:
    """List photos, each once, under a stable id.

    Parameters
    ----------
    images
        A folder, searched at every depth without its hidden files and folders; a photo; a ``.txt`` file that
        lists one photo or folder per line, relative to itself; a list of photos and folders; or a mapping from id
        to photo, which is kept as it is.

    Returns
    -------
    dict
        Paths by id. Under a single folder, an id is the path below that folder with ``/``, and ids are sorted.
        In a list, it is the path as written there, and the list's order is kept.
    """
    if isinstance(images, Mapping):
        found = {str(item): Path(path) for item, path in images.items()}
    elif not isinstance(images, str | os.PathLike):
        found = _listed(map(Path, images), base=Path())
    elif (source := Path(images).expanduser()).is_dir():
        found = _below(source)
    elif source.suffix.lower() == ".txt":
        found = _listed(_lines(source), base=source.parent)
    else:
        found = _listed([Path(images)], base=Path())
    if not found:
        raise ValueError("The list of photos is empty. Give at least one photo or a folder of photos.")
    return found


def folder_labels(items: Iterable[str]) -> list[str]:
    """Return the class of each photo id: its folder's name, or the folder's path where several share the name."""
    items = list(items)
    if loose := [item for item in items if "/" not in item]:
        raise ValueError(
            f"{len(loose)} photo(s) lie in no class folder, such as {loose[0]!r}. "
            "Lay labelled photos out as FOLDER/CLASS/photo.jpg."
        )
    folders = [PurePosixPath(item).parent for item in items]
    uses = Counter(above.name for above in {above for folder in set(folders) for above in (folder, *folder.parents)})
    return [folder.name if uses[folder.name] == 1 else str(folder) for folder in folders]


def load_image(path: str | os.PathLike[str]) -> Image.Image:
    """Read a photo as a viewer would show it.

    The format is told from the content. EXIF rotation is applied, a colour profile is converted to sRGB,
    transparency is laid over white, and 16-bit values are scaled to 8. Of an animation, the first frame is read.

    Parameters
    ----------
    path
        A JPEG, PNG, HEIC, TIFF, WebP, AVIF, GIF or BMP file, or another that Pillow reads.

    Returns
    -------
    PIL.Image.Image
        In mode RGB, without the file's metadata.

    Raises
    ------
    ValueError
        If the file is broken, or has more than `MAX_PIXELS` pixels.
    """
    with _opened(path) as stored:
        stored.load()
        turn = _turn_upright(stored)
        image = to_srgb(stored, str(path))
    image.info = {}
    return image if turn is None else image.transpose(turn)


def photo_digest(path: str | os.PathLike[str]) -> bytes:
    """Return a hash that changes whenever `load_image` would give other pixels.

    It is the SHA-256 of the file, followed by the word sRGB if the colours are converted. So nothing that was
    computed from the unconverted colours, and stored under the file's hash alone, is ever used.
    """
    with Path(path).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    with _opened(path) as image:
        if states_colour_space(image):
            digest.update(b"sRGB")
    return digest.digest()


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    """Open a photo without decoding it yet, and turn every failure to read it into an error that names it."""
    too_large = f"{path} has more than the limit of {MAX_PIXELS:,} pixels. Save a smaller copy."
    with Path(path).open("rb") as file:
        try:
            image = Image.open(file)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
        except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
            raise ValueError(too_large) from error
        except Image.UnidentifiedImageError as error:
            raise ValueError(f"{path} is no image that can be read. Save it as JPEG or PNG, or remove it.") from error
        except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, TypeError, struct.error) as error:
            cause = str(error).strip()
            raise ValueError(f"{path} cannot be read ({cause}). Save it again as JPEG or PNG, or remove it.") from error


def _turn_upright(image: Image.Image) -> Image.Transpose | None:
    """Read the orientation alone. Pillow's `exif_transpose` writes every other tag back, and fails on odd ones."""
    try:
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError, struct.error):  # Viewers ignore EXIF data that they cannot parse.
        return None


def _lines(listing: Path) -> list[Path]:
    try:
        lines = listing.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise ValueError(f"{listing} is not UTF-8 text. Save it as UTF-8.") from error
    return [Path(line.strip()) for line in lines if line.strip()]


def _listed(entries: Iterable[Path], base: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for entry in entries:
        path = base / entry.expanduser()
        if path.is_dir():
            found |= {(entry / item).as_posix(): photo for item, photo in _below(path).items()}
        elif path.is_file():
            found[entry.as_posix()] = path
        else:
            raise FileNotFoundError(f"There is no photo or folder {str(path)!r}. Check the path.")
    return found


def _below(folder: Path) -> dict[str, Path]:
    found = {path.relative_to(folder).as_posix(): path for path in _walk(folder, frozenset())}
    if not found:
        raise ValueError(f"{folder} holds no photos. Files ending in .jpg, .png, .tif, .webp and the like are read.")
    return dict(sorted(found.items()))


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    """Follow links to folders, as data sets on clusters use them, but not round a loop."""
    if (real := folder.resolve()) in ancestors:
        return
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".") and entry.name != "__MACOSX"]
    for entry in visible:
        path = folder / entry.name
        if entry.is_dir():
            yield from _walk(path, ancestors | {real})
        elif path.suffix.lower() in ENDINGS:
            yield path
