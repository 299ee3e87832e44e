"""Importing a user's code, and knowing its version."""
