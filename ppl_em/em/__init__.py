"""Expectation-maximisation, by hand. Start reading at step.py."""
