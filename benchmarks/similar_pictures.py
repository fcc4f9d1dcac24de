"""Doubtful labels beside cleanlab, and the cost of searching ten times the pictures.

python -m benchmarks.similar_pictures labels CIFAR10 FASHION_MNIST [MODEL]  (needs `pip install cleanlab`)
python -m benchmarks.similar_pictures timing CIFAR10 [MODEL]

CIFAR10 has test/CLASS/*.jpg, and FASHION_MNIST has the published t10k-*.gz files. vitdemo's method was tuned on
the training splits of these sets, and is scored here on their test splits.
"""

import gzip
import random
import resource
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image

import vitdemo
from benchmarks.common import mean_and_error, row

PICTURES, FLIPPED, DRAWS = 2000, 0.05, 10


def cifar10(folder, count):
    files = random.Random(0).sample(sorted(Path(folder).glob("test/*/*.jpg")), count)
    return files, [file.parent.name for file in files]


def fashion_mnist(folder, count):
    def read(name, header):
        return np.frombuffer(gzip.decompress(Path(folder, name).read_bytes()), np.uint8, offset=header)

    pixels, labels = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28), read("t10k-labels-idx1-ubyte.gz", 8)
    return [Image.fromarray(each) for each in pixels[:count]], [f"kind {label}" for label in labels[:count]]


def by_class(pictures, labels):
    """Returns the data as a dict, and each picture's index in `pictures`, in the order in which vitdemo lists them."""
    places = {name: [place for place, label in enumerate(labels) if label == name] for name in sorted(set(labels))}
    data = {name: [pictures[place] for place in group] for name, group in places.items()}
    return data, [place for group in places.values() for place in group]


def any_review(name):
    """Returns a review with one mistake. The model needs none of the classes of the data that it then searches."""
    return vitdemo.evaluate(vitdemo.load(name), {"goldfish": [vitdemo.EXAMPLES / "dog.jpg"]})


def cleanlab_rankings(embeddings, labels):
    """Yields cleanlab's ranking under each setting, from out-of-sample probabilities as its manual asks."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.preprocessing import normalize

    centred = normalize(embeddings - embeddings.mean(axis=0))
    classifiers = {f"logistic regression, C = {c}": LogisticRegression(C=c, max_iter=500) for c in (0.3, 1, 3, 10)}
    classifiers |= {f"{k} neighbours": KNeighborsClassifier(k, weights="distance") for k in (10, 50)}
    for name, classifier in classifiers.items():
        probabilities = cross_val_predict(classifier, centred, labels, cv=10, method="predict_proba")
        for method in ("self_confidence", "normalized_margin", "confidence_weighted_entropy"):
            yield f"{name}, {method}", get_label_quality_scores(labels, probabilities, method=method).argsort()


def labels_table(cifar_folder, fashion_folder, name="vit-s16"):
    review, sets = (
        any_review(name),
        {"CIFAR-10": (cifar10, cifar_folder), "Fashion-MNIST": (fashion_mnist, fashion_folder)},
    )
    row(
        "Data", "vitdemo", "cleanlab", "its best setting", "marked as doubtful", "of those, flipped", "marked unflipped"
    )
    for title, (read, folder) in sets.items():
        pictures, truths = read(folder, PICTURES)
        ours, theirs, marked, rightly = [], defaultdict(list), [], []
        for draw in range(DRAWS):
            rng, labels = random.Random(draw), list(truths)
            for place in rng.sample(range(PICTURES), round(FLIPPED * PICTURES)):
                labels[place] = rng.choice(sorted(set(truths) - {truths[place]}))
            data, order = by_class(pictures, labels)
            embedded, is_flipped = review.embed(data), np.array([labels[at] != truths[at] for at in order])
            count = int(is_flipped.sum())
            ours.append(sum(int(is_flipped[each.place]) for each in embedded.doubtful_labels(count)) / count)
            marked.append(len(doubtful := embedded.doubtful_labels()))
            rightly.append(fmean(is_flipped[each.place] for each in doubtful))
            for setting, ranking in cleanlab_rankings(embedded.embeddings.numpy(), embedded.labels.numpy()):
                theirs[setting].append(float(is_flipped[ranking[:count]].mean()))
        best = max(theirs, key=lambda setting: fmean(theirs[setting]))  # It is chosen on these very pictures.
        unflipped = len(review.doubtful_labels(by_class(pictures, truths)[0]))
        row(title, mean_and_error(ours), mean_and_error(theirs[best]), best, fmean(marked), fmean(rightly), unflipped)


def time_one_size(folder, name, count):
    review, data = any_review(name), by_class(*cifar10(folder, int(count)))[0]
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        review.nearest(review.mistakes()[0], data)
        seconds.append(time.perf_counter() - start)
    megabytes = review.embed(data).embeddings.nbytes / 1e6
    row(count, *seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3, megabytes)


def timing_table(folder, name="vit-ti16"):
    row("Pictures", "first search, s", "second search, s", "peak memory, MB", "embeddings, MB")
    for count in ("300", "3000"):  # Each has its own process, for its own peak of memory.
        subprocess.run([sys.executable, "-m", "benchmarks.similar_pictures", "one", folder, name, count], check=True)


if __name__ == "__main__":
    {"labels": labels_table, "timing": timing_table, "one": time_one_size}[sys.argv[1]](*sys.argv[2:])
