"""What only Paddle's conventions need."""
