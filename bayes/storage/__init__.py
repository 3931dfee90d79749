"""Writing and reading fits. Only `migrations` knows how earlier releases stored them."""
