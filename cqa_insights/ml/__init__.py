"""Features, estimators and model heads that map events to predictions. Imports no Django."""
