"""One run: stepping through it, its live state, its ledger and its checkpoint."""
