"""Experts who come and go. A change works on exported state, so it serves both backends and any batch."""
