"""The NumPy backend: the core's plain twin, which tests and readers can check it against.

Each rule's recurrence stands beside its public class, in `hedgerow.rules`.
"""
