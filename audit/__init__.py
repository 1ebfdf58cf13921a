"""Draws whole calls at random, and compares each with a reference that shares no code."""
