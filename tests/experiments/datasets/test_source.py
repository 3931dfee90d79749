import shutil
from pathlib import PurePosixPath

import pytest

from experiments import datasets
from experiments.datasets import grant, lewis_frank

GRANT = "eringrant/cogsci-2019-concept-learning/86375cb3f167bc956aa68f1bc35977e9a07e1a37"
LEWIS_FRANK = "mllewis/XTMEM/220ed17ec2b85d30a4053711209252fdbc3cb166"


def publish(folder, repository):
    """Lay out the authors' files as their repository has them."""
    for line in (folder / "upstream.sha256").read_text().splitlines():
        path = PurePosixPath(line.split()[1])
        (repository / path.parent).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(next(folder.rglob(path.name)), repository / path)


def test_files_are_downloaded_once_from_the_pinned_commit(server, data):
    publish(data / "grant-2019", server.root / GRANT)
    assert len(datasets.load("grant-2019").trials.table) == 7256
    assert len(server.requests) == 5
    cached = list(grant.SOURCE.files(".json", None).values())
    assert len(server.requests) == 5
    assert all(path.is_relative_to(server.cache) for path in cached)

    whole = cached[0].read_bytes()
    cached[0].write_bytes(whole[:1000])
    grant.SOURCE.files(".json", None)
    assert len(server.requests) == 6
    assert cached[0].read_bytes() == whole


def test_photos_are_downloaded_into_one_folder(server, data):
    publish(data / "lewis-frank-2018", server.root / LEWIS_FRANK)
    photos = datasets.lewis_frank_photos()
    assert len(photos) == len(server.requests) == 45
    assert set(photos["c3_sub1"].parent.iterdir()) == set(photos.values())


def test_a_download_with_another_hash_is_refused_and_not_kept(server, lewis_frank_folder):
    shutil.copytree(lewis_frank_folder, server.root / LEWIS_FRANK / "data" / "anonymized_data")
    with pytest.raises(ValueError, match="SHA256 hash"):
        datasets.load("lewis-frank-2018")
    assert not [path for path in server.cache.rglob("*") if path.is_file()]


def test_a_failed_download_says_how_to_do_without(server):
    with pytest.raises(OSError, match=r"Could not download .*404.* clone github\.com/eringrant"):
        datasets.load("grant-2019")
    assert server.requests[0].startswith(f"/{GRANT}/")


def test_a_local_folder_is_searched_and_the_repositorys_own_path_wins(server, lewis_frank_folder):
    clone = lewis_frank_folder.parent
    assert [path.parent for path in lewis_frank.SOURCE.files(".csv", clone).values()] == [lewis_frank_folder] * 2
    shutil.copytree(lewis_frank_folder, clone / "old")
    with pytest.raises(ValueError, match=r"Both .* could be data/anonymized_data/all_raw_A\.csv"):
        lewis_frank.SOURCE.files(".csv", clone)
    shutil.copytree(lewis_frank_folder, clone / "data")
    shutil.copytree(lewis_frank_folder, clone / "data" / "anonymized_data")
    assert all(path == clone / upstream for upstream, path in lewis_frank.SOURCE.files(".csv", clone).items())
    assert not server.requests
    assert not server.cache.exists()


def test_what_is_missing_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"Choose one of .*grant-2019"):
        datasets.load("grant")
    with pytest.raises(FileNotFoundError, match="There is no folder"):
        datasets.load("grant-2019", tmp_path / "nowhere")
    with pytest.raises(FileNotFoundError, match=r"no dataset5_full_data\.json under"):
        datasets.load("grant-2019", tmp_path)
