"""Simulated streams of visual experience, after Aubret et al. (2024).

Frames travel as a table, one row a frame, with the columns ``path``, ``category``, ``object`` and ``frame``.
`select_objects` adds ``context``, and `simulate_camera` the window shown: ``left``, ``top``, ``right``, ``bottom``.
"""

from sequences.camera import simulate_camera
from sequences.clips import read_clips
from sequences.contexts import random_contexts, read_contexts, shuffle_contexts
from sequences.cooccurrence import derive_contexts
from sequences.selection import select_objects, split_objects
from sequences.stream import Stream, build_stream

__all__ = [
    "Stream",
    "build_stream",
    "derive_contexts",
    "random_contexts",
    "read_clips",
    "read_contexts",
    "select_objects",
    "shuffle_contexts",
    "simulate_camera",
    "split_objects",
]
