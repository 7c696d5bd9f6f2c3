"""Tasks that users gave to NeuroGym, registered as "contrib.Name-v0"."""
