"""Reasons to ask about a claim although its name fits an output.

`apply.py` runs the guards. Each gives its reason as a sentence for the user, or an empty string.
"""
