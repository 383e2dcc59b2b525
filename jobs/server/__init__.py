"""`citehop serve`: answers over HTTP, from a version of the store that is held in memory."""
