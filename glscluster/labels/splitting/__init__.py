"""Parting objects that touch, and the scale of a class's objects, which guides that."""
