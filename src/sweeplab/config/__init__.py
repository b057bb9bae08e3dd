"""Hydra's search path and override grammar, and the types of the composed config."""
