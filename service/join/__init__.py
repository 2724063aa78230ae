"""Joins rewards to the choices that they belong to, and remembers ids so that each counts once."""
