"""Each family is a function from a setup to its cases."""
