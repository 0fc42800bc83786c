"""The experiments of Le Borgne and Muñoz Fuentes 2011. docs/leborgne2011.md has the results."""
