"""Logs, their readers, and replay."""
