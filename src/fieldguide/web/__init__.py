"""The review page and the server."""
