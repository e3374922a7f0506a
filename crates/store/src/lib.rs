//! Where Crosstie keeps its tasks.
