"""Accuracy on five random splits of Scene-15, each with 100 training images a class."""

import numpy as np

import fishervec as fv
from benchmarks.harness import data_folder

SPLITS = 5


def main():
    data = data_folder(__doc__) / "scene15"
    parts = [fv.read_dataset(data / part) for part in ("train", "test")]
    images, labels = (np.concatenate(own) for own in zip(*parts, strict=True))
    print("\nMean class accuracy on random splits of Scene-15")
    for recipe in ("accurate", "default"):
        found = []
        for seed in range(SPLITS):
            order = np.random.default_rng(seed).permutation(len(images))
            known = np.concatenate([order[labels[order] == own][:100] for own in np.unique(labels)])
            new = np.setdiff1d(order, known)
            model = fv.ImageClassifier(recipe, random_state=seed)
            model.fit(images[known].tolist(), labels[known])
            found.append(model.evaluate(images[new].tolist(), labels[new])["mean_class_accuracy"])
        each = ", ".join(f"{own:.2%}" for own in found)
        print(
            f"  {recipe:<10}{np.mean(found):.2%} ± {np.std(found, ddof=1):.2%}: {each}", flush=True
        )


if __name__ == "__main__":
    main()
