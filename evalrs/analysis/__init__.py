"""What follows from a record: intervals, comparisons, weak slices and the gate."""
