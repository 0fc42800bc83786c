"""Figure 1: the density of one filter's response, in an image and over its category."""

import numpy as np
from matplotlib.figure import Figure

import fishervec as fv
from experiments.pages import save_plot

_IMAGES_EACH = 40
_PIXELS = 256 * 256
_STEP = 3


def plot_densities(folder, dataset, n_filters):
    """Write the filters, and the figure with and without its images, which may not be yours."""
    members = {name: [] for name in sorted(set(dataset.labels))}
    for image, label in zip(*dataset, strict=True):
        members[label].append(image)
    members = {name: own[:_IMAGES_EACH] for name, own in members.items()}
    filters = fv.IcaFilters(n_filters, step=_STEP, pixels=_PIXELS)
    filters.fit([image for own in members.values() for image in own])
    filters.picture().save(folder / "filters.png")

    # The filter whose spread differs most between categories, and the extreme and middle ones.
    spreads = [
        np.mean([found.values.std(axis=0) for found in filters.transform(own)], axis=0)
        for own in members.values()
    ]
    index = np.log(spreads).std(axis=0).argmax()
    order = np.array(list(members))[np.argsort(np.array(spreads)[:, index])]
    responses = {
        name: [found.values[:, index].copy() for found in filters.transform(own)]
        for name, own in members.items()
    }
    world = fv.Logspline().fit(np.concatenate([x for own in responses.values() for x in own]))
    rows = {
        name: [fv.Logspline().fit(x) for x in (responses[name][0], np.concatenate(responses[name]))]
        for name in order[[0, len(order) // 2, -1]].tolist()
    }
    title = f"Responses of filter {index + 1} of {n_filters}"
    save_plot(_draw(title, rows, world, {}), folder / "figure-1.png")
    pictures = {name: fv.read_image(members[name][0], _PIXELS) for name in rows}
    save_plot(_draw(title, rows, world, pictures), folder / "figure-1-with-images.png")


def _draw(title, rows, world, pictures):
    columns = 2 + bool(pictures)
    figure = Figure(figsize=(3.2 * columns, 2.1 * len(rows) + 0.6), layout="constrained")
    figure.suptitle(title)
    places = np.linspace(*world.quantile([0.001, 0.999]), 801)
    grid = figure.subplots(len(rows), columns, squeeze=False)
    for (name, densities), axes in zip(rows.items(), grid, strict=True):
        if pictures:
            axes[0].imshow(pictures[name], cmap="gray", vmin=0, vmax=1)
            axes[0].set_axis_off()
        for density, own, part in zip(densities, axes[-2:], ("one image", "category"), strict=True):
            own.semilogy(places, density.pdf(places), label="Logspline density")
            own.semilogy(places, world.pdf(places), "k:", label="That of all categories")
            own.set_title(f"{name}: {part}", fontsize="medium", parse_math=False)
            own.set_ylim(1e-4, 30)
    legend = grid[0, -1].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=2, fontsize="small", frameon=False)
    return figure
