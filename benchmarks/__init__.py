"""driftarm beside its peers, in one run: `make bench`, or `make bench ONLY="scan restore"`."""
