"""The policies of the papers, each composed of a memory, an index and an exploration rule."""
