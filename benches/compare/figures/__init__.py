"""Measures the rows that the manual publishes, and writes its tables and its chart."""
