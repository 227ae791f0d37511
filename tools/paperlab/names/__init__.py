"""Which metric, split and unit a name stands for. A change here can break the keys of stored pairings."""
