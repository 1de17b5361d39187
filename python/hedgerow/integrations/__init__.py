"""Adapters that let other libraries combine their models with hedgerow: `river` and `sktime`."""
