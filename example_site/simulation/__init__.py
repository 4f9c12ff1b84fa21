"""A simulated forum. All its users, posts and votes are synthetic. It does not import Django."""

from example_site.simulation.forum import PRIVATE_TOPIC, simulate

__all__ = ["PRIVATE_TOPIC", "simulate"]
