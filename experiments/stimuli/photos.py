"""The photos of an experiment: the researcher's originals, and the copies that participants get."""

import hashlib
import io
import re
from functools import cache
from pathlib import Path

from experiments.stimuli.key import digest
from perception.images import Images, find_images, load_image

COPY_PIXELS = 512


def find_originals(images: Images) -> dict[str, Path]:
    """As `find_images`, but without what blicket itself wrote there, as it does after ``blicket stimuli .``.

    That is an experiment's copies of photos, all of its folder ``online``, and the figures beside any report.
    """

    @cache
    def is_online(folder: Path) -> bool:
        if folder.name == "online" and (folder.parent / "stimuli.json").is_file():
            return True
        return folder != folder.parent and is_online(folder.parent)

    def is_output(path: Path) -> bool:
        is_copy = path.parent.name == "images" and re.fullmatch(r"x[0-9a-f]{11}\.jpg", path.name) is not None
        is_figure = path.suffix == ".svg" and path.with_name("report.html").is_file()
        return is_copy or is_figure or is_online(path.parent)

    originals = {item: path for item, path in find_images(images).items() if not is_output(path.absolute())}
    if not originals:
        raise ValueError("The only photos there are ones that blicket wrote. Give the folder of your original photos.")
    return originals


def name_of_copy(item: str, photo: Path) -> str:
    """A name that tells participants nothing. It follows from the contents, so it never comes to mean another photo."""
    return digest([item, hashlib.sha256(photo.read_bytes()).hexdigest()]) + ".jpg"


def copy_for_browsers(photo: Path) -> bytes:
    """An upright JPEG in sRGB, which is how browsers show a file without a colour profile."""
    image = load_image(photo)
    image.thumbnail((COPY_PIXELS, COPY_PIXELS))
    image.info.clear()  # A photo's comments and location are not for participants.
    image.save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()
