"""Keeps an app's history: commands, apply and sync each add entries, and none of them depends on that succeeding."""
