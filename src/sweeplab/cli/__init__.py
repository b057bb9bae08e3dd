"""Arguments and tables. Heavy imports wait until a command runs."""
