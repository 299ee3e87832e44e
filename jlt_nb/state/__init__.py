"""A method's state as data: storing it, restoring it, sizing it, and undoing changes to it."""
