"""Speed, memory and accuracy measurements. Run them on an otherwise idle machine."""
