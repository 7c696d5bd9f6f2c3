# Only C-level functions: see render.pxd.
