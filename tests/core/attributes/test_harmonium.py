"""The harmonium's gradients against exact enumeration of a tiny model."""

from itertools import product

import numpy as np
import pytest

from similar_regions.core.attributes.harmonium.network import Family, Harmonium, Visible, Wing

TOPICS = 3
SIZES = {Family.CATEGORICAL: 3, Family.BERNOULLI: 2, Family.GAUSSIAN: 1}
HIDDEN = np.array(list(product((0.0, 1.0), repeat=TOPICS)))
# The Gaussian unit is summed over a grid, which is exact to rounding for so smooth a density.
GRID = np.arange(-12, 12.1, 0.5)
# A label, two words and a number. None is a missing wing; the last point has two labels.
ROWS = [
    ([1, 0, 0], [1, 0], [1.5]),
    ([0, 0, 1], [1, 1], [-0.5]),
    (None, [0, 1], [0.25]),
    ([0, 1, 0], None, None),
    ([1, 1, 0], [1, 0], [2.0]),
]


@pytest.fixture
def model():
    rng = np.random.default_rng(0)
    wings = [
        Wing(family, rng.normal(0, 0.7, (n, TOPICS)), rng.normal(0, 0.5, n), rng.random(n))
        for family, n in SIZES.items()
    ]
    return Harmonium(tuple(wings), rng.normal(0, 0.5, TOPICS))


def draws(family, x):
    return 0 if x is None else sum(x) if family is Family.CATEGORICAL else 1


def points(rows):
    return [
        Visible(
            np.array([np.zeros(size) if x is None else x for x in cells], dtype=float),
            np.array([[draws(family, x)] for x in cells], dtype=float),
        )
        for (family, size), cells in zip(SIZES.items(), zip(*rows))
    ]


def joint(model, row):
    """The unnormalised p(x, h) for every h, straight from the definition."""
    log = HIDDEN @ model.bias
    for wing, x in zip(model.wings, row):
        if x is not None:
            centred = np.subtract(x, draws(wing.family, x) * wing.means)
            log = log + wing.bias @ x + HIDDEN @ (centred @ wing.weights)
            log -= x[0] ** 2 / 2 if wing.family is Family.GAUSSIAN else 0
    return np.exp(log)


def alternatives(row):
    """Every point with the same wings as this one, and as many labels."""
    labels, words, number = row
    each = [
        labels and [np.sum(picks, axis=0) for picks in product(np.eye(3), repeat=sum(labels))],
        words and list(product((0, 1), repeat=2)),
        number and GRID[:, None].tolist(),
    ]
    return list(product(*(options or [None] for options in each)))


def exact_loss(model):
    total = sum(
        np.log(sum(joint(model, other).sum() for other in alternatives(row)))
        - np.log(joint(model, row).sum())
        for row in ROWS
    )
    return total / len(ROWS)


def exact_topics(model):
    return np.array([joint(model, row) @ HIDDEN / joint(model, row).sum() for row in ROWS])


def slopes(loss, model):
    """A loss's gradient by central differences, flat."""
    found = []
    for parameter in model.parameters():
        for index in np.ndindex(parameter.shape):
            value, ends = parameter[index], []
            for step in (1e-5, -1e-5, 0):
                parameter[index] = value + step
                ends += [loss(model)] if step else []
            found.append((ends[0] - ends[1]) / 2e-5)
    return np.array(found)


def flat(gradient):
    return np.concatenate([part.ravel() for part in gradient])


def test_topics_are_the_expected_hidden_units(model):
    assert model.topics(points(ROWS)) == pytest.approx(exact_topics(model))


def test_the_likelihood_gradient_is_exact_and_contrastive_divergence_approaches_it(model):
    def statistics(row):
        return flat(model.statistics(points([row]), model.topics(points([row]))))

    expected, gradient = slopes(exact_loss, model), 0
    for row in ROWS:
        others = alternatives(row)
        chances = [joint(model, other).sum() for other in others]
        dreamt = np.average([statistics(other) for other in others], axis=0, weights=chances)
        gradient += (dreamt - statistics(row)) / len(ROWS)
    assert gradient == pytest.approx(expected, abs=1e-7)

    many, rng = points(ROWS * 4000), np.random.default_rng(0)
    short, long = (flat(model.likelihood_gradient(many, steps, rng)) for steps in (1, 25))
    assert long == pytest.approx(expected, abs=0.03)
    assert abs(expected).max() > 0.3
    assert short @ expected > 0.9 * np.linalg.norm(short) * np.linalg.norm(expected)


def test_the_pair_gradient_is_exact_on_both_sides_of_the_hinge(model):
    for wing in model.wings:
        wing.weights[:] *= 3
    similar, dissimilar = np.array([[0, 1], [2, 4]]), np.array([[0, 4], [1, 4], [0, 3], [1, 2]])

    def squares(model, pairs):
        topics = exact_topics(model)
        return ((topics[pairs[:, 0]] - topics[pairs[:, 1]]) ** 2).sum(axis=1)

    def loss(model):
        hinge = np.maximum(0, 1 - squares(model, dissimilar))
        return 2 * squares(model, similar).mean() + 5 * hinge.mean()

    assert squares(model, dissimilar).min() < 1 < squares(model, dissimilar).max()
    gradient = model.pair_gradient(points(ROWS), similar, dissimilar, pull=2, push=5)
    assert flat(gradient) == pytest.approx(slopes(loss, model), abs=1e-7)


def test_flipping_topics_keeps_the_distribution(model):
    chosen = np.array([True, False, True])
    flipped, topics = model.flipped(chosen), exact_topics(model)
    assert exact_loss(flipped) == pytest.approx(exact_loss(model))
    assert exact_topics(flipped) == pytest.approx(np.where(chosen, 1 - topics, topics))
