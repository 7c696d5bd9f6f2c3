# Only C-level functions: see write_layout.pxd.
