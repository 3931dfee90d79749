import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sequences import build_stream


def table(objects_per_context, length=30):
    context = np.repeat(np.arange(len(objects_per_context)), objects_per_context)
    objects, frame = np.divmod(np.arange(len(context) * length), length)
    return pd.DataFrame({"object": objects, "frame": frame, "context": context[objects]})


def clip_contexts(frames, stream):
    return frames["context"].to_numpy()[stream.rows][np.r_[True, np.diff(stream.clip) > 0]]


@pytest.mark.parametrize("p_switch", [0, 0.01, 0.1, 0.3, 0.5, 0.9, 1])
def test_the_realised_switch_rate_is_the_one_asked_for(p_switch):
    frames = table([400] * 8)
    stream = build_stream(frames, p_switch)
    switches = np.diff(clip_contexts(frames, stream)) != 0
    assert stream.switch_rate == switches.mean()
    allowed = 4 * np.sqrt(p_switch * (1 - p_switch) / len(switches)) + 7 / len(switches)
    assert abs(switches.mean() - p_switch) <= allowed


@given(
    sizes=st.lists(st.integers(1, 8), min_size=1, max_size=5),
    length=st.integers(1, 25),
    p_switch=st.sampled_from([0, 0.1, 0.5, 1]),
    coverage=st.sampled_from([0.3, 0.8, 1]),
    seed=st.integers(0, 99),
)
def test_a_stream_is_unbroken_clips_each_used_once(sizes, length, p_switch, coverage, seed):
    frames = table(sizes, length).sample(frac=1, random_state=seed)
    stream = build_stream(frames, p_switch, coverage=coverage, seed=seed)
    seen, same_clip = frames.iloc[stream.rows], np.diff(stream.clip) == 0
    assert len(set(stream.rows)) == len(stream)
    assert (np.diff(seen["object"])[same_clip] == 0).all()
    assert (np.diff(seen["frame"])[same_clip] == 1).all()
    if coverage == 1:
        assert len(stream) == len(frames)


@pytest.mark.parametrize(("n_clips", "coverage", "used"), [(100, 0.8, 80), (101, 0.8, 81), (100, 0.55, 55)])
def test_the_stream_stops_at_its_share_of_the_clips(n_clips, coverage, used):
    assert len(build_stream(table([50, n_clips - 50], length=1), coverage=coverage)) == used


@pytest.mark.parametrize("shifted", [False, True])
def test_clip_lengths_are_poisson(shifted):
    stream = build_stream(table([1, 1], length=60_000), mean_clip=3, shifted_clips=shifted, coverage=1)
    lengths = np.arange(1, 9)
    law = stats.poisson.pmf(lengths - 1, 2) if shifted else stats.poisson.pmf(lengths, 3) / stats.poisson.sf(0, 3)
    counts = np.bincount(np.bincount(stream.clip))
    np.testing.assert_allclose(counts[lengths] / counts.sum(), law, atol=0.008)


def test_a_video_of_30_frames_gives_about_four_clips_as_in_the_paper():
    stream = build_stream(table([500, 500]), coverage=1)
    assert (stream.clip[-1] + 1) / 1000 == pytest.approx(4, abs=0.25)


def test_the_next_context_is_weighted_by_its_unused_clips():
    frames = table([4000, 3000, 1000], length=1)
    visited = clip_contexts(frames, build_stream(frames, 1, coverage=0.5))
    left = np.array([4000, 3000, 1000]) - np.cumsum(np.eye(3)[visited], axis=0)
    leaving = np.flatnonzero(visited[:-1] == 0)
    expected = left[leaving, 1] / left[leaving, 1:].sum(axis=1)
    assert (visited[leaving + 1] == 1).mean() == pytest.approx(expected.mean(), abs=0.03)
    assert expected.mean() > 0.7


def test_a_context_that_runs_dry_is_left_and_the_last_one_is_stayed_in():
    frames = table([3, 20], length=1)
    never = build_stream(frames, 1e-9, coverage=1)
    assert (len(never), never.switches.sum(), never.n_forced) == (23, 1, 1)
    always = build_stream(frames, 1, coverage=1)
    assert always.switches.sum() in (5, 6)
    assert always.n_forced == 22 - always.switches.sum()


def test_without_switches_every_context_is_still_visited_once():
    frames = table([10] * 8, length=1)
    stream = build_stream(frames, 0)
    assert np.bincount(clip_contexts(frames, stream)).tolist() == [8] * 8
    assert stream.switches.sum() == 7


@pytest.mark.parametrize(("zero_offset", "offsets"), [(False, [-2, -1, 1, 2]), (True, [-2, -1, 0, 1, 2])])
def test_partners_lie_evenly_within_the_window(zero_offset, offsets):
    frames = table([300, 300])
    stream = build_stream(frames)
    moment = pd.Series(np.arange(len(stream)), index=stream.rows)
    now, then = stream.pairs(2, zero_offset=zero_offset).T
    shares = pd.Series(moment[then].to_numpy() - moment[now].to_numpy()).value_counts(normalize=True).sort_index()
    assert shares.index.tolist() == offsets
    np.testing.assert_allclose(shares, 1 / len(offsets), atol=0.015)
    assert 0.15 < (frames["object"].to_numpy()[now] != frames["object"].to_numpy()[then]).mean() < 0.25


def test_the_ends_of_a_stream_pair_inwards():
    stream = build_stream(table([1], length=2), coverage=1)
    for seed in range(10):
        assert stream.pairs(2, seed=seed)[:, 1].tolist() == stream.rows[::-1].tolist()


def test_the_seed_alone_decides():
    frames = table([5, 5])
    first = build_stream(frames, seed=1).rows
    assert np.array_equal(first, frames.index[::-1][build_stream(frames[::-1], seed=1).rows])
    assert not np.array_equal(first, build_stream(frames, seed=2).rows)


@pytest.mark.parametrize("bad", [{"p_switch": 1.1}, {"p_switch": np.nan}, {"coverage": 0}, {"mean_clip": 0}])
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        build_stream(table([2, 2]), **bad)


def test_bad_frames_are_refused():
    with pytest.raises(ValueError, match="select_objects"):
        build_stream(table([2, 2]).drop(columns="context"))
    with pytest.raises(ValueError, match="two contexts"):
        build_stream(table([2, 2]).assign(object=0))
