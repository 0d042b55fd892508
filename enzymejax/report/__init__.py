"""Results for people to read: words, the text summary, plots and the HTML report."""
