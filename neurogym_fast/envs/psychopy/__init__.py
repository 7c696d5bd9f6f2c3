"""Tasks whose observations are images. NumPy draws them, so they need neither PsychoPy nor a display."""
