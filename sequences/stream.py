"""Bind clips into one stream of experience, and pair frames that are close in time."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pandas as pd

from sequences.clips import require_columns


@dataclass(frozen=True, eq=False, repr=False)
class Stream:
    """Frames in the order in which they are seen.

    Attributes
    ----------
    rows
        For each moment, the frame's position in the table that the stream was built from.
    clip
        For each moment, the number of its clip, counted from 0 along the stream.
    switches
        For each change of clip, whether the context changed too.
    n_forced
        How many of those changes went against the draw, because a context had run out of clips.
    """

    rows: np.ndarray
    clip: np.ndarray
    switches: np.ndarray
    n_forced: int

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Stream: {len(self):,} frames in {self.clip[-1] + 1:,} clips, switch rate {self.switch_rate:.3f}>"

    @property
    def switch_rate(self) -> float:
        """The share of the changes of clip that changed the context: the realised p_c."""
        return float(self.switches.mean()) if len(self.switches) else math.nan

    def pairs(self, window: int = 2, *, zero_offset: bool = False, seed: int | np.random.Generator = 0) -> np.ndarray:
        """Give each frame a partner, drawn evenly from its predecessors and successors.

        Parameters
        ----------
        window
            The paper's Δt: the greatest distance within a pair. Pairs reach across the ends of clips.
        zero_offset
            Let a frame be its own partner, as the authors' code does.

        Returns
        -------
        numpy.ndarray
            Shape (frame, 2): `rows`, and the row of each one's partner.
        """
        if window < 1 or len(self) < 2:
            raise ValueError(
                f"A window of {window} over {len(self)} frame(s) holds no pair. "
                "Give a window of at least 1 and a stream of at least 2 frames."
            )
        now = np.arange(len(self))
        first, last = np.maximum(now - window, 0), np.minimum(now + window, len(self) - 1)
        then = np.random.default_rng(seed).integers(first, last, endpoint=zero_offset)
        if not zero_offset:
            then += then >= now
        return np.column_stack([self.rows, self.rows[then]])


def build_stream(
    frames: pd.DataFrame,
    p_switch: float = 0.1,
    *,
    mean_clip: float = 8.0,
    shifted_clips: bool = False,
    coverage: float = 0.8,
    seed: int | np.random.Generator = 0,
) -> Stream:
    """Cut each object's frames into short clips, and chain those as in the paper's section III-A.

    After each clip the context changes with probability `p_switch`, to another one drawn in proportion to its unused
    clips. No clip is used twice. The stream leaves a context that has no clips left, and stays in the last one.

    Parameters
    ----------
    frames
        With the columns ``object``, ``frame`` and ``context``, in any order of rows.
    p_switch
        The paper's p_c. At 0, each context is visited once, for `coverage` of its clips.
    mean_clip
        The distance between cuts is Poisson with this mean. An object's last clip takes what is left.
    shifted_clips
        Draw lengths as 1 + Poisson(`mean_clip` - 1), as the authors' code does.
    coverage
        Stop when this share of the clips has been used.
    """
    require_columns(frames, "object", "frame", "context")
    if not 0 <= p_switch <= 1:
        raise ValueError(f"p_switch is {p_switch}. Give a probability from 0 to 1.")
    if not 0 < coverage <= 1:
        raise ValueError(f"coverage is {coverage}. Give a share above 0 and at most 1.")
    if not 1 <= mean_clip < math.inf:
        raise ValueError(f"mean_clip is {mean_clip}. Give a length of at least 1 frame.")
    rng = np.random.default_rng(seed)
    objects = pd.factorize(frames["object"], sort=True)[0]
    order = np.lexsort([frames["frame"].to_numpy(), objects])
    contexts = pd.factorize(frames["context"], sort=True)[0][order]
    if (mixed := (np.diff(objects[order]) == 0) & (np.diff(contexts) != 0)).any():
        name = frames["object"].iloc[order[mixed.argmax()]]
        raise ValueError(f"The object {name!r} is in two contexts. Give each object a name of its own.")

    starts = _cut(np.bincount(objects), mean_clip, shifted_clips, rng)
    chain, n_forced = _chain(contexts[starts], p_switch, coverage, rng)
    lengths = np.diff(starts, append=len(frames))[chain]
    clip = np.repeat(np.arange(len(chain)), lengths)
    within = np.arange(len(clip)) - (np.cumsum(lengths) - lengths)[clip]
    return Stream(order[starts[chain][clip] + within], clip, np.diff(contexts[starts[chain]]) != 0, n_forced)


def _cut(lengths: np.ndarray, mean: float, shifted: bool, rng: np.random.Generator) -> np.ndarray:
    """Return where clips start, in objects of these lengths laid end to end. A draw of 0 repeats a cut."""
    ends = np.cumsum(lengths)
    cuts, starts = ends - lengths, []
    while len(cuts):
        starts.append(cuts)
        cuts = cuts + shifted + rng.poisson(mean - shifted, len(cuts))
        cuts, ends = cuts[cuts < ends], ends[cuts < ends]
    return np.unique(np.concatenate(starts))


def _chain(contexts: np.ndarray, p_switch: float, coverage: float, rng: np.random.Generator) -> tuple[list[int], int]:
    """Order clips, given each one's context, and count the changes that were forced."""
    unused: list[list[int]] = [[] for _ in range(contexts.max() + 1)]
    for clip in rng.permutation(len(contexts)).tolist():
        unused[contexts[clip]].append(clip)
    if p_switch == 0:
        # Otherwise the stream would stop before it reached the last contexts.
        unused = [clips[: _share(len(clips), coverage)] for clips in unused]

    chain: list[int] = []
    context, n_forced = -1, 0
    for coin, lot in rng.random((_share(len(contexts), coverage), 2)).tolist():
        drawn = not chain or coin < p_switch
        switch = drawn or not unused[context]
        if switch:
            bounds = list(accumulate(0 if other == context else len(clips) for other, clips in enumerate(unused)))
            if switch := bounds[-1] > 0:
                context = bisect_right(bounds, int(lot * bounds[-1]))
        n_forced += switch != drawn
        chain.append(unused[context].pop())
    return chain, n_forced


def _share(count: int, share: float) -> int:
    # Rounded first, since 0.55 * 100 is a little over 55.
    return max(1, math.ceil(round(count * share, 6)))
