"""Naive float64 versions, which share no code with the library, and awkward data to try them on."""
