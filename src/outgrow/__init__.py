"""Learn a policy that is better than an imperfect teacher, with the evidence."""
