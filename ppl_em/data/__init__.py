"""Observations as distinct cells with counts; reading tables; examples."""
