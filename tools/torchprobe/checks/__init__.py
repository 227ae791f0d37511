"""Chooses the contracts that apply to a subject, and says whether a failure is a bug or only a question.

Each module here is one `Category` of checks. The assertions themselves are in `contracts`.
"""
