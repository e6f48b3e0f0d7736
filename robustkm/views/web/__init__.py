"""JavaScript shared by the canvas pages, and the code that embeds it in a page."""
