"""Files, folders, Hub ids and embedded data, each read as Hugging Face data sets."""
