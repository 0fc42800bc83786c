"""Training and testing recipes on one data set."""

import fishervec as fv
from experiments.results import Results


class Study(Results):
    def __init__(self, train, test, foreign, folder):
        super().__init__(folder, train, test, (foreign, None))
        self.train, self.test, self.foreign = train, test, foreign

    def measure(self, recipe, seed=0, foreign=False):
        """Return the figures of `ImageClassifier.evaluate`, and two of the first channel.

        These are its number of values, and how many of them a class's classifier uses.
        """

        def run():
            lender = fv.ImageEncoder(recipe, random_state=seed)
            vocabulary = lender.fit(self.foreign) if foreign else None
            model = fv.ImageClassifier(recipe, random_state=seed)
            model.fit(*self.train, vocabulary=vocabulary, estimate=False)
            figures = model.evaluate(*self.test)
            weights = model.classifier_.coef_[:, next(iter(model.columns_.values()))]
            return figures | {"values": weights.shape[1], "used": (weights != 0).sum(axis=1).mean()}

        return self.once({"recipe": recipe, "seed": seed, "foreign": foreign}, run)
