"""What an operator asks of a running service: liveness, readiness and metrics."""
