"""From an Experiment to finished trials: names, plans, searches, workers and clusters."""
