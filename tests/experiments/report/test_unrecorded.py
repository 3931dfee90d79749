"""The fixture holds the folders that `fit` and `stimuli` wrote in the last release that kept no record of its files."""

import os
import tarfile
from pathlib import Path

import pytest
from PIL import Image

from experiments.report import Report
from experiments.report.ownership import own_files
from experiments.run import main

FIXTURE = Path(__file__).parents[2] / "fixtures/results-0.2.0.tar.xz"


@pytest.fixture(autouse=True)
def _unpacked(blicket):
    with tarfile.open(FIXTURE) as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall()


def files(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("[!.]*") if path.is_file()}


def test_all_its_files_but_the_key_are_known_and_the_users_are_not():
    written = {folder: files(folder) for folder in ("fit", "stimuli")}
    for name in ("participants.csv", "taxonomy.csv", "percepts.nc"):
        Path("fit", name).write_text("mine")
        os.utime(Path("fit", name), (0, 0))
    assert set(own_files(Path("fit"))) == written["fit"]
    assert written["stimuli"] - set(own_files(Path("stimuli"))) == {"key-xaa876a76692.json"}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("fit/per_level.csv", b"0.", b"1."),
        ("fit/model.csv", b"setting", b"notes"),
        ("fit/columns.csv", b"\nquery,", b"\nmine,a,b,c\nquery,"),
        ("fit/scatter.svg", b"#ffffff", b"#eeeeee"),
        ("stimuli/wording.toml", b"the", b"die"),
        ("stimuli/online/index.html", b"<body", b"<body class='mine'"),
    ],
)
def test_an_edited_file_is_the_users_even_in_a_copy_that_hides_when_it_was_edited(name, old, new):
    path, before = Path(name), Path(name).stat()
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))
    os.utime(path, (before.st_atime, before.st_mtime))
    folder, _, within = name.partition("/")
    assert within not in own_files(Path(folder))


def test_so_is_a_file_that_is_newer_than_the_report():
    os.utime("fit/fit.nc", (0, Path("fit/report.html").stat().st_mtime + 60))
    assert "fit.nc" not in own_files(Path("fit"))


def test_a_new_report_removes_its_tables_and_goes_on_knowing_its_fit():
    Report("new", "new").write("fit")
    assert files("fit") == set(own_files(Path("fit"))) == {"fit.nc", "report.html", "summary.json"}


@pytest.mark.slow
def test_stimuli_is_run_again_there_and_the_answers_keys_and_photos_stay():
    pytest.importorskip("perception.images")
    for kind, folder in enumerate(("dog/pug", "dog/collie", "cat/tabby")):
        Path("photos", folder).mkdir(parents=True)
        for number in range(8):
            Image.new("RGB", (8, 8), (80 * kind, 30 * number, 200)).save(f"photos/{folder}/{number}.png")
    Path("stimuli/answers").mkdir()
    Path("stimuli/answers/answers-a.csv").write_text("answers")
    lasting = {name for name in files("stimuli") if name.startswith(("key-", "answers/", "images/", "online/images"))}
    before = {name: Path("stimuli", name).read_bytes() for name in lasting}
    for seed in "12":
        line = f"stimuli photos --n-trials 1 --save-to server --out stimuli --seed {seed}"
        assert main(line.split()) == 0
    assert {name: Path("stimuli", name).read_bytes() for name in lasting} == before
    assert len(list(Path("stimuli").glob("key-*.json"))) == 3
