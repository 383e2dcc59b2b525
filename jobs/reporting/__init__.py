"""The HTML report: what is found, how it is drawn, and the page."""
