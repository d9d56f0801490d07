"""One class for each source type, their registry, and the threads that read them."""
