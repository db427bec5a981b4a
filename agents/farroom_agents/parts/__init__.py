"""What the agents share: networks, action heads, optimisers, returns, replay and rewards."""
