"""`python -m wherry demo`: a graph convolutional network."""
