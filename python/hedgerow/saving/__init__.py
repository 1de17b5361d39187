"""Files, pickles and copies. docs/saving.md has the format."""
