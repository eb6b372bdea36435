"""What a log says about its task: networks or counts that stand in for the environment."""
