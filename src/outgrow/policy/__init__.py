"""The policy that users save, load and deploy."""
