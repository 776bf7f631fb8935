"""`evaluate`: scoring a clustering made by any tool."""
