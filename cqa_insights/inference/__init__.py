"""Runs the live model on threads and drafts. Imports torch, so only workers may import it."""

from cqa_insights.inference.advice import process_drafts
from cqa_insights.inference.scoring import encode_threads, score_threads
from cqa_insights.inference.serving import LiveModel, load_live_model

__all__ = ["LiveModel", "encode_threads", "load_live_model", "process_drafts", "score_threads"]
