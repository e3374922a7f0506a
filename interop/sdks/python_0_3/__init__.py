"""On a2a-sdk 0.3, which has an environment of its own."""
