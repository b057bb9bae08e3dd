"""From a path to flat arrays: sources, columns, splits, encoders and batches."""
