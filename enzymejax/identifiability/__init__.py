"""Which constants the data determine: profile likelihood, and a bootstrap over groups."""
