"""Forum histories as typed events, and their file formats. Imports neither Django nor torch."""
