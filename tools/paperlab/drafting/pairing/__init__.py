"""Proposes an output for each claim whose names the run uses. Read it in this order:

propose.py     the entry point: one proposal for each claim, the same on every seed
profiles.py    describes claims (`wanted`) and readings (`offered`) in the same terms
matching.py    groups the claims that compete for the same readings
narrowing.py   finds the claims that a reading's words leave possible, with `lexicon.py`
ownership.py   gives the reading to one of them, unless `doubts.py` objects
selection.py   takes the number from a claim's best readings (`ranking.py`), in its unit (`scaling.py`)
"""
