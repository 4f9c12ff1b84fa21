"""Background work. Torch is imported only when there is something to score or train."""
