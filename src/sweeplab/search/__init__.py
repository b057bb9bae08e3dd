"""The coordinator: the plan, the search, the confirmation and the hand-over."""
