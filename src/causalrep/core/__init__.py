"""The types in which the phases meet, settings, errors and files. Nothing here needs torch."""
