"""The colour of a period, which depends on its name alone."""

import colorsys
import re
import zlib

# Hue, in degrees, for the words that the field uses.
_HUES = {
    **dict.fromkeys(["stimulus", "stim", "sample", "s", "offer", "flash", "measure"], 205),
    **dict.fromkeys(["delay", "interval", "bin"], 50),
    **dict.fromkeys(["decision", "response", "production", "reach", "go", "choice"], 8),
    **dict.fromkeys(["cue", "ready", "target", "rule", "context"], 120),
    **dict.fromkeys(["test", "set", "probe"], 275),
}
_GREY = {"fixation": 0.82, "iti": 0.92}


def period_color(name: object) -> tuple[float, float, float]:
    """Return a light colour. Numbered periods, such as "stim1" and "stim2", get shades of one hue."""
    stem, digits = re.fullmatch(r"(.*?)_?(\d{0,6})", str(name).lower(), re.DOTALL).groups()  # type: ignore[union-attr]
    shade = (int(digits or 1) - 1) % 4
    if stem in _GREY:
        return (_GREY[stem] - 0.09 * shade,) * 3
    # Python's own hash of a text differs from process to process.
    other = zlib.crc32(stem.encode(errors="replace")) % 360
    hue = next((_HUES[word] for word in stem.split("_") if word in _HUES), other)
    return colorsys.hls_to_rgb((hue - 9 * shade) / 360 % 1, (0.8, 0.66, 0.88, 0.72)[shade], 0.68)
