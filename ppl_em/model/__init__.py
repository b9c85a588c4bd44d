"""The mixture, its priors and its families."""
