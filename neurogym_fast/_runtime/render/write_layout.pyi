# Only C-level functions: see sketch.pxd.
