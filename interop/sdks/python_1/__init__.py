"""On a2a-sdk 1.x."""
