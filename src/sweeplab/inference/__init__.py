"""The saved model: raw input in, labels out."""
