"""Recognises code that claims a published formula, and compares the two. `table` lists the formulas."""
