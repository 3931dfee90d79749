"""Find photos on disk and read them as upright RGB images."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageOps

# Just under the size at which Pillow suspects a decompression bomb.
MAX_PIXELS = 80_000_000

# The last row is photos that Pillow cannot decode. They are found all the same, so that they are named, not lost.
ENDINGS = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".jp2"}
    | {".ppm", ".pgm", ".pbm", ".pnm"}
    | {".heic", ".heif", ".jxl", ".svg", ".dng", ".cr2", ".cr3", ".nef", ".arw"}
)

Images = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | Mapping[str, Path]


def find_images(images: Images) -> dict[str, Path]:
    """List photos, each once, under a stable id.

    Parameters
    ----------
    images
        A folder, searched at every depth without its hidden files and folders; a photo; a ``.txt`` file that
        lists one photo or folder a line, relative to itself; a list of photos and folders; or a mapping from id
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

    The format is told from the content. EXIF rotation is applied, transparency is laid over white, and 16-bit
    values are scaled to 8. Of an animation, the first frame is read.

    Returns
    -------
    PIL.Image.Image
        In mode RGB.

    Raises
    ------
    ValueError
        If the file is broken, or has more than `MAX_PIXELS` pixels.
    """
    too_large = f"{path} has more than the limit of {MAX_PIXELS:,} pixels. Save a smaller copy."
    with Path(path).open("rb") as file:
        try:
            image = Image.open(file)
            if image.width * image.height <= MAX_PIXELS:
                image.load()
                ImageOps.exif_transpose(image, in_place=True)
                return _to_rgb(image)
        except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
            raise ValueError(too_large) from error
        except Image.UnidentifiedImageError as error:
            raise ValueError(f"{path} is no image that can be read. Save it as JPEG or PNG, or remove it.") from error
        except (OSError, SyntaxError, ValueError, EOFError) as error:
            raise ValueError(f"{path} cannot be read ({error}). Save it again as JPEG or PNG, or remove it.") from error
    raise ValueError(too_large)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips deep grey images at 255, which turns them white.
        values, white = np.asarray(image), 1 if image.mode == "F" else 65535
        if not 0 <= values.min() <= values.max() <= white:
            raise ValueError(f"its values lie outside 0 to {white}")
        grey = np.rint(values * (255 / white)).astype(np.uint8)
        if "transparency" in image.info:
            grey[values == image.info["transparency"]] = 255
        image = Image.fromarray(grey)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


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
