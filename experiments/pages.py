"""What the reports are made of: Markdown tables and PNG plots."""

import numpy as np


def spread(values, digits=1):
    mean = f"{np.mean(values):.{digits}f}"
    return f"{mean} ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else mean


def table(title, header, lines):
    rows = [header, ["---", *["---:"] * (len(header) - 1)], *lines]
    return f"## {title}\n\n" + "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def save_plot(figure, path):
    figure.savefig(path, dpi=90, metadata={"Software": None})
