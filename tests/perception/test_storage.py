import errno
import os
import stat

import pytest
import torch

from perception import storage


def test_a_file_gets_its_folders_usual_permissions(tmp_path, monkeypatch):
    """On Windows a file keeps the access rights of the folder that it was made in, wherever it is moved."""
    made_in = []
    monkeypatch.setattr(storage.os, "fsync", lambda _: made_in.extend(p.parent for p in tmp_path.rglob("*")))
    storage.write_tensors(path := tmp_path / "run.safetensors", "classifier", {"weight": torch.ones(1)}, {})
    assert made_in == [tmp_path]
    usual = os.umask(0o022)
    try:
        storage.write_tensors(path, "classifier", {"weight": torch.ones(1)}, {})
    finally:
        os.umask(usual)
    assert path.stat().st_mode & stat.S_IROTH


def test_tensors_do_not_hold_on_to_their_file(tmp_path):
    storage.write_tensors(path := tmp_path / "run.safetensors", "classifier", {"weight": torch.ones(9)}, {})
    weight = storage.read_tensors(path, "classifier")[0]["weight"]
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    assert weight.sum() == 9


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    path = tmp_path / "run.safetensors"
    storage.write_tensors(path, "classifier", {"weight": torch.ones(1)}, {})

    def run_out_of_room(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(storage.os, "fsync", run_out_of_room)
    with pytest.raises(OSError, match="No space"):
        storage.write_tensors(path, "classifier", {"weight": torch.zeros(1)}, {})
    assert storage.read_tensors(path, "classifier")[0]["weight"] == 1
    assert list(tmp_path.iterdir()) == [path]
