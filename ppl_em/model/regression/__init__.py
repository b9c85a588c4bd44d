"""Covariates for any family: its first parameter follows a linear predictor, through a link."""
