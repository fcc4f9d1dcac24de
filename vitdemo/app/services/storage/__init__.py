"""The pictures, folders and talks that visitors send, and the files of the HTTP API."""
