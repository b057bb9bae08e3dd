"""A study's folder, the one source of truth, and what can be read from it."""
