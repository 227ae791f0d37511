"""Offers the outputs that could answer an open claim. The paper's value plays no part in their order."""
