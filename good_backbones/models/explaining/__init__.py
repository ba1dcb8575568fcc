"""What moved one prediction."""
