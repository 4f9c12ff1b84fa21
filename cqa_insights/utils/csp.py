"""Content Security Policy support."""

import django
from django.http import HttpRequest


def get_csp_nonce(request: HttpRequest) -> str:
    """Return the nonce of django-csp's middleware or of Django's, or "" without either."""
    nonce = getattr(request, "csp_nonce", None)
    if nonce is None and django.VERSION >= (6, 0):
        from django.middleware.csp import get_nonce

        nonce = get_nonce(request)
    return "" if nonce is None else str(nonce)  # a lazy nonce is false until it is read
