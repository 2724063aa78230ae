"""The tables of docs/comparison.md. Each function yields rows, the header first."""
