"""The sections of figures.py: each measures rows, and makes tables of them."""
