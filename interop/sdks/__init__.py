"""A client and a server on each official A2A SDK, for the tests to run as programs."""
