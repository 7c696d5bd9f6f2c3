"""What `TrialEnv` and `TrialWrapper` are built from: helpers, stepping and step rules."""
