"""Write small videos."""

import struct
from fractions import Fraction

import numpy as np
import pytest

av = pytest.importorskip("av")


def film(path, pictures, milliseconds=None, *, codec="mpeg4", matrix=None, pixel_aspect=1, **options):
    """``matrix`` is the (a, b, c, d) of an MP4's track header, which is where a phone notes how it was held."""
    path.parent.mkdir(parents=True, exist_ok=True)
    times = np.arange(len(pictures)) * 250 if milliseconds is None else milliseconds
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=30)
        stream.height, stream.width = pictures[0].shape[:2] if len(pictures) else (32, 32)
        stream.codec_context.time_base = Fraction(1, 1000)
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
        container.start_encoding()
        for picture, time in zip(pictures, times, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture, np.uint8), format="rgb24")
            frame.pts, frame.time_base = int(time), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    if matrix:
        content = bytearray(path.read_bytes())
        a, b, c, d = (value << 16 for value in matrix)
        struct.pack_into(">5i", content, content.index(b"tkhd") + 44, a, b, 0, c, d)
        path.write_bytes(content)
    return path


def greys(values):
    return [np.full((32, 48, 3), value) for value in values]
