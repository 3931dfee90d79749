from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch

from perception.ssltt import Footage, embed, load_encoder, load_footage, odd_one_out, train
from perception.ssltt.checkpoint import Checkpoint
from perception.ssltt.training import Schedule, Trainer


def assert_same_run(first, second, **tolerance):
    first, second = Checkpoint.read(first), Checkpoint.read(second)
    for part in ("network", "optimizer", "losses"):
        torch.testing.assert_close(getattr(first, part), getattr(second, part), **tolerance or {"rtol": 0, "atol": 0})


@pytest.mark.slow
def test_rare_switches_teach_contexts_and_frequent_ones_do_not(frames, settings, tmp_path):
    accuracy = {}
    for p_switch in (0.05, 1):
        path = tmp_path / f"{p_switch}.safetensors"
        log = train(frames, replace(settings, p_switch=p_switch, steps=80), path)
        assert (log[-10:].mean() < log[:3].mean()).all()
        accuracy[p_switch] = odd_one_out(embed(path, frames), frames).sel(label="context_other_category")
    assert accuracy[0.05].sel(layer="ssltt_output") > 0.9
    assert accuracy[1].sel(layer="ssltt_output") < 0.4


@pytest.mark.parametrize("changes", [{}, {"precision": "bf16-mixed", "fresh_streams": False}])
def test_an_interrupted_run_goes_on_to_the_same_result(frames, settings, tmp_path, monkeypatch, changes):
    settings, whole, broken = replace(settings, **changes), tmp_path / "a.safetensors", tmp_path / "b.safetensors"
    expected, write = train(frames, settings, whole), Checkpoint.write

    def fail_at_step_6(checkpoint, path):
        if len(checkpoint.log) == 6:
            raise KeyboardInterrupt
        write(checkpoint, path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "write", fail_at_step_6)
        train(frames, settings, broken, save_every=0)
    assert len(Checkpoint.read(broken).log) == 5
    assert train(frames, settings, broken).equals(expected)
    assert_same_run(whole, broken)


def test_a_finished_run_is_not_repeated_but_can_be_lengthened(frames, settings, tmp_path):
    path, whole = tmp_path / "a.safetensors", tmp_path / "b.safetensors"
    log = train(frames, replace(settings, steps=4), path)
    written = path.stat().st_mtime_ns
    assert train(frames, replace(settings, steps=4), path).equals(log)
    assert path.stat().st_mtime_ns == written
    train(frames, settings, path)
    train(frames, settings, whole)
    assert_same_run(path, whole)


def test_another_runs_checkpoint_is_refused_and_kept(frames, settings, tmp_path):
    path = tmp_path / "run.safetensors"
    train(frames, settings, path)
    before = path.read_bytes()
    for other_frames, other_settings, seed, cause in [
        (frames, replace(settings, window=1), 0, "window=2, not 1"),
        (frames, settings, 1, "seed=0, not 1"),
        (frames.assign(context=frames["category"]), settings, 0, "other frames or contexts"),
        (frames, replace(settings, steps=2), 0, "8 steps"),
    ]:
        with pytest.raises(ValueError, match=cause):
            train(other_frames, other_settings, path, seed=seed)
    assert path.read_bytes() == before


@pytest.mark.slow
def test_frames_read_from_disk_by_a_worker_give_the_same_run(frames, settings, tmp_path):
    train(frames, settings, tmp_path / "memory.safetensors")
    train(Footage(frames, settings.image_size), settings, tmp_path / "disk.safetensors", workers=1)
    assert_same_run(tmp_path / "memory.safetensors", tmp_path / "disk.safetensors")


def test_training_leaves_the_global_random_state_alone_and_follows_its_seed(frames, settings, tmp_path):
    before = torch.get_rng_state()
    logs = [train(frames, settings, tmp_path / f"{seed}.safetensors", seed=seed) for seed in (0, 1)]
    embed(tmp_path / "0.safetensors", frames)
    assert torch.equal(torch.get_rng_state(), before)
    assert not logs[0].equals(logs[1])


@pytest.mark.parametrize(("losses", "kept", "absent"), [("temporal", "ssltt2", "vla2"), ("label", "vla2", "ssltt2")])
def test_one_loss_alone_has_one_head(frames, settings, tmp_path, losses, kept, absent):
    path = tmp_path / "run.safetensors"
    assert list(train(frames, replace(settings, losses=losses), path)) == [losses]
    with pytest.raises(ValueError, match=f"no layer '{absent}'.*{kept}"):
        load_encoder(path, absent)


def test_a_frozen_encoders_features_stand_in_for_its_pixels(frames, frozen, tmp_path):
    frozen, once, always = replace(frozen, steps=2), tmp_path / "once.safetensors", tmp_path / "always.safetensors"
    features = load_footage(frames, frozen)
    assert features.values.ndim == 2
    logs = [train(features, frozen, once), train(Footage(frames, frozen.image_size), frozen, always)]
    np.testing.assert_allclose(*logs, rtol=1e-3)
    np.testing.assert_allclose(embed(always, frames)["representation"], features.values, rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("fresh", [False, True])
def test_an_epoch_sees_each_frame_of_its_stream_at_most_once(frames, settings, fresh):
    schedule = Schedule(frames, replace(settings, steps=None, epochs=5, batch_size=4, fresh_streams=fresh), seed=0)
    stream, per_epoch = schedule.first_stream, len(schedule.first_stream) // 4
    assert schedule.n_steps == 5 * per_epoch
    anchors = np.array(list(islice(schedule.batches(), schedule.n_steps)))[..., 0]
    assert len(set(anchors[:per_epoch].flat) & set(stream.rows)) == 4 * per_epoch
    assert (set(anchors.flat) <= set(stream.rows)) != fresh


def test_a_stream_shorter_than_a_batch_is_told(frames, settings):
    with pytest.warns(UserWarning, match="Lower batch_size"):
        Trainer(Schedule(frames, replace(settings, batch_size=128), seed=0), "cpu")


def test_a_run_that_diverges_stops_without_a_checkpoint(frames, settings, tmp_path):
    with pytest.raises(ValueError, match="not finite"):
        train(frames, replace(settings, learning_rate=1e30), tmp_path / "run.safetensors")
    assert not list(tmp_path.iterdir())


def test_a_batch_too_large_for_the_memory_is_refused(frames, settings, tmp_path):
    huge = replace(settings, image_size=256, batch_size=10**7)
    with pytest.warns(UserWarning, match="repeat some"), pytest.raises(MemoryError, match="Lower batch_size"):
        train(frames, huge, tmp_path / "run.safetensors")


def test_a_batch_too_large_for_the_gpu_gives_one_message(frames, settings, tmp_path, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    train(frames, replace(settings, steps=1), path := tmp_path / "run.safetensors")
    monkeypatch.setattr("perception.ssltt.network.Network.represent", full)
    with pytest.raises(MemoryError, match=r"a batch of 16 pairs\. Lower batch_size"):
        train(frames, settings, path)
    with pytest.raises(MemoryError, match="--device cpu"):
        embed(path, frames)


def test_a_missing_device_is_named(frames, settings, tmp_path):
    with pytest.raises(ValueError, match="no device 'cuda:99'"):
        train(frames, settings, tmp_path / "run.safetensors", device="cuda:99")
