"""Present a run as a self-contained HTML page, or as a picture in a notebook."""
