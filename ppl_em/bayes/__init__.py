"""The PyMC model, its mode and its posterior."""
