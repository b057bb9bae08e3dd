"""The work that a worker does: check, fit, and assess."""
