"""MLflow: the mirror of a study, the logged model and the dashboard."""
