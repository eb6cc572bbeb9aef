"""The API. This is the source of the blocking API too; see scripts/blocking.py."""
