"""Playing episodes, choosing among policies, and the verdict."""
