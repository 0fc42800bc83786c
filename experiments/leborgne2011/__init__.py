"""The experiments of Le Borgne and Muñoz Fuentes 2011."""
