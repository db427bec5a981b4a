"""Playing one episode outside a trial: from recorded actions, or from a trained policy."""
