"""Writing figures and movies to files."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib import animation
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from neurogym_fast._base.errors import warn
from neurogym_fast.utils._monitor_files import write_atomically
from neurogym_fast.utils._plots.movie import Movie

Writer = tuple[str, Callable[[Path], Any]]
"""The extension that a file needs, and the function that fills one of any name."""


def check_extension(ext: str) -> None:
    """Raise unless `ext` is a type of file that a figure or a movie can have."""
    known = [*FigureCanvasBase.get_supported_filetypes(), "mp4"]
    if ext.lower().lstrip(".") not in known:
        raise ValueError(f"ext must be one of {', '.join(known)}, not {ext!r}.")


def writer_for(drawing: Figure | Movie, wanted: str) -> Writer:
    """Return the writer for the `wanted` extension if it suits, and else for PNG or MP4."""
    ext = wanted.lower().lstrip(".")
    if isinstance(drawing, Figure):
        ext = ext if ext in FigureCanvasBase.get_supported_filetypes() else "png"
        return ext, lambda path: drawing.savefig(path, format=ext, dpi=300)
    if ext != "gif":
        ext = "mp4" if animation.FFMpegWriter.isAvailable() else "gif"
        if ext == "gif":
            warn("An MP4 movie needs the program ffmpeg, which is not installed, so this one is a GIF.")
    encoder = animation.PillowWriter if ext == "gif" else animation.FFMpegWriter
    fps: Any = 1000 / drawing.interval

    def write(path: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:  # encoders go by the file's extension
            encoded = Path(folder, f"movie.{ext}")
            drawing.animation.save(encoded, writer=encoder(fps=fps), dpi=100)
            shutil.copyfile(encoded, path)

    return ext, write


def figure_of(drawing: Figure | Movie) -> Figure:
    """Return the figure that a drawing is on."""
    return drawing if isinstance(drawing, Figure) else drawing.figure


def finish(drawing: Figure | Movie, fname: Any) -> Figure:
    """Return the figure. With a file name, first save and close it, adding an extension if need be."""
    if fname:
        try:
            path = Path(fname).expanduser()
            ext, write = writer_for(drawing, path.suffix)
            if path.suffix.lower() != f".{ext}":
                path = path.with_name(f"{path.name.removesuffix('.mp4')}.{ext}")
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, write, replace=True)
        finally:
            plt.close(figure_of(drawing))
    return figure_of(drawing)
