# Only C-level functions: see narrow_rows.pxd.
