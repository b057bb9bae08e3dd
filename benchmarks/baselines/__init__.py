"""The same work wired by hand: `usual` as a Lightning template gives it, `expert` after tuning."""
