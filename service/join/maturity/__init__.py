"""How much of their reward the trials in open windows have had the time to bring."""
