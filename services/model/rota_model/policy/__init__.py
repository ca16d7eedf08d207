"""Questions on state: headroom, fit, constraints, order, victims."""
