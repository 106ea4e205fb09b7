"""How far a fitted classifier can be trusted when its rows move."""
