"""Studies: their params, their runs, and the files that stages pass on."""
