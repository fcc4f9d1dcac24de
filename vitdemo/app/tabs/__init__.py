"""The server's side of each tab of the page: its requests, its replies and the functions that answer them."""
