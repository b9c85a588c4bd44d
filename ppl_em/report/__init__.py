"""Results as figures and pages. Nothing is fitted here."""
