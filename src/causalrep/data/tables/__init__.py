"""A user's table: from its file to cells, to typed columns, to a task, to numbers."""
