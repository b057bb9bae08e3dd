"""Where tokenizers and pretrained vectors come from."""
