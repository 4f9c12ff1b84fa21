"""Database helpers that depend on no model."""
