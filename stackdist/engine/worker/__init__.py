"""Code that a worker runs. It reads and writes the store, and knows nothing of scheduling."""
