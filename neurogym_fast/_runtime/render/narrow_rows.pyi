# Only C-level functions: see planes.pxd.
