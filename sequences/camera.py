"""Turn still photos into clips."""

import numpy as np
import pandas as pd

from sequences.clips import require_columns

WINDOW = ["left", "top", "right", "bottom"]


def simulate_camera(frames: pd.DataFrame, n_frames: int = 8, *, min_area: float = 0.5, seed: int = 0) -> pd.DataFrame:
    """Film each still photo with a camera that pans and zooms evenly from one random window to another.

    Parameters
    ----------
    frames
        From `read_clips`. An object with one frame is a still photo; the others stay as they are.
    n_frames
        The length of each new clip.
    min_area
        The smallest share of the photo that a window shows.

    Returns
    -------
    pandas.DataFrame
        The frames with their windows, ``left``, ``top``, ``right`` and ``bottom``, as shares of the photo's width
        and height. No image is opened or written.
    """
    require_columns(frames, "object", "frame")
    if n_frames < 2 or not 0 < min_area <= 1:
        raise ValueError(
            f"A camera cannot film {n_frames} frame(s) that show at least {min_area} of a photo. "
            "Give at least 2 frames, and a share above 0 and at most 1."
        )
    rng = np.random.default_rng(seed)
    still = ~frames["object"].duplicated(keep=False).to_numpy()
    side = np.sqrt(rng.uniform(min_area, 1, (2, still.sum(), 1, 1)))
    corner = rng.random((2, still.sum(), 1, 2)) * (1 - side)
    first, last = np.concatenate([corner, corner + side], axis=-1)
    path = first + (last - first) * np.linspace(0, 1, n_frames)[:, None]  # (photo, frame, edge)

    rows = np.repeat(np.arange(len(frames)), np.where(still, n_frames, 1))
    clips = frames.iloc[rows].reset_index(drop=True)
    if WINDOW[0] not in clips:
        clips[WINDOW] = [0.0, 0.0, 1.0, 1.0]
    clips.loc[still[rows], WINDOW] = path.reshape(-1, 4).clip(0, 1)
    clips.loc[still[rows], "frame"] = np.tile(np.arange(n_frames), still.sum())
    return clips
