"""`jaxlock bisect`: the neighbouring releases between which a command changes, and the cause."""
