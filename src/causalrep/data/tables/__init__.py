"""A user's table, from its file to the numbers that a method reads.

1. `files` reads any format as cells, and `layout` finds the table among them.
2. `columns` reads the cells as numbers, dates or labels, of the kind that they suggest.
3. `reading` does both for whole files, and picks the target, the domain and the inputs.
4. `schema` learns from the training rows how to encode the inputs, and `profiles` what they are
   like, so that codes, slips and other units can be told.

A table gives the same result however it was saved, and a data frame's text is read as a file's is.
A cell that can be read in two ways is refused, unless the rest of the file settles it.
"""
