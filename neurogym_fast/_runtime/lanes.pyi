# Only C-level functions: see lanes.pxd.
