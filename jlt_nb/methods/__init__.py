"""One file per method, holding only what makes it differ from Base."""
