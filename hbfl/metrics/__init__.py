"""Translation metrics, their intervals, and paired significance."""
