"""Comparisons, uncertainty, findings, studies, and saved results."""
