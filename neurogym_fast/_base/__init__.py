"""What every layer uses: errors, locks, lazy names, and finding and copying the parts of an env."""
