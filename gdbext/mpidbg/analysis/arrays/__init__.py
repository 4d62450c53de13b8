"""How the arrays of the ranks fit together."""
