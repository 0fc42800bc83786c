"""The experiments of Perronnin and Dance 2007. docs/perronnin2007.md has the results."""
