"""A study's runs and exhibits, as notebooks that papermill executes."""
