# Only C-level functions: see lane_draws.pxd.
