"""From scores to figures of merit. docs/command-line.md defines each."""
