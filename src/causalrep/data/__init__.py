"""Data sources, downloads and the files of a built data set."""
