"""Training and evaluating the recipe dinov2 on Scene-15, which the plot then shows too."""

from benchmarks import plot
from benchmarks.harness import data_folder
from benchmarks.recipes import SETS, by_command, show

if __name__ == "__main__":
    data, (train, test, key) = data_folder(__doc__), SETS["Scene-15"]
    print(f"\nScene-15, train and evaluate: {key}")
    show("Scene-15", "dinov2", *by_command("dinov2", data / train, data / test, key))
    plot.draw()
