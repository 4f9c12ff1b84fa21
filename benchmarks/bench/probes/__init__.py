"""Define the functions that rows run inside a site's process."""
