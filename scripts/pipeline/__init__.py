"""What the tasks share to turn envs/ into proven locks."""
