"""What users hold: datasets, batches of trials, and the functions that make them."""
