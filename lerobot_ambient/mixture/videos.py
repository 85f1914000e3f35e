"""Finding damaged videos from their packets' timestamps, without decoding them."""

from pathlib import Path

import av
import numpy as np
import pandas as pd


def video_faults(folder: Path, episodes: pd.DataFrame, key: str, fps: float) -> dict[int, str]:
    """Episode -> what is wrong with its video `key`. `episodes` holds rows of a `Catalogue`."""
    faults: dict[int, str] = {}
    for file, group in episodes.groupby(key):
        try:
            times = _frame_times(folder / str(file))
        except (av.FFmpegError, IndexError) as error:
            what = "is missing" if isinstance(error, FileNotFoundError) else "cannot be read"
            faults |= dict.fromkeys(group.index, f"video {file} {what}")
            continue
        half = 0.5 / fps
        for episode, rows, start, end in group[["length", f"{key}/from", f"{key}/to"]].itertuples():
            own = times[np.searchsorted(times, start - half) : np.searchsorted(times, end - half)]
            if not len(own):
                faults[episode] = f"it starts at {start:.2f} s, past the end of video {file}"
            elif len(own) != rows:
                faults[episode] = f"video {file} has {len(own)} frames for its {rows} rows"
            elif np.abs(own - start - np.arange(rows) / fps).max() > half:
                faults[episode] = f"video {file} does not run at {fps:g} fps"
    return faults


def _frame_times(path: Path) -> np.ndarray:
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        stamps = [
            packet.pts
            for packet in container.demux(stream)
            if packet.pts is not None and not packet.is_corrupt
        ]
        unit = float(stream.time_base or 0)
    return np.sort(stamps) * unit
