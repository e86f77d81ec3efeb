"""One module a feature. Each lists its rows in ``ROWS``, and is found by being here."""
