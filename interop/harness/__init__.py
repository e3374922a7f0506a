"""Starts Crosstie, and the programs that it is tested against."""
