"""The messages between the page and the server: their types, how they are parsed, and how they are refused."""
