"""What each test asks and how, in the words of the report."""

from __future__ import annotations

from .protocol import Trial

QUESTIONS = {
    Trial.PAPER: "Is a noisy copy of a place recognised?",
    Trial.REFRAMED: "Is it recognised when drawn differently, with points missing?",
    Trial.SURVEY: "Is a place found again from the other half of the points?",
    Trial.HIDDEN: "Do look-alike places share what was not looked at?",
    Trial.STABLE: "Do the results stay when the grid moves?",
    Trial.SCATTERED: "Does the arrangement of the points count?",
    Trial.AGREEMENT: "Are look-alike places also alike in your outside data?",
    Trial.SIGNATURE: "Do look-alike places have what stands out in the query?",
}
METHODS = {
    Trial.PAPER: (
        "Some of a region's points are replaced at random (noise) and all are moved (shift). The "
        "copy is ranked among the regions that do not overlap it. MRR is the mean of 1 / rank, so "
        "1 means always first. The bars show each measure's worst setting."
    ),
    Trial.REFRAMED: (
        "The copy's centre and sides are off by up to 15%, it loses a fifth of its points, and "
        "then it gets noise and shift. It is ranked as in the paper's test."
    ),
    Trial.SURVEY: (
        "The points are split at random into two halves. A query from one half is searched for "
        "in the other, at every position and size. The score is the share of searches whose first "
        "result is the same place."
    ),
    Trial.HIDDEN: (
        "Every third of the 60 commonest categories is hidden. A region's hidden counts are "
        "predicted from its five most similar regions elsewhere. R² is 1 for a perfect "
        "prediction and 0 for one no better than the layer's mean."
    ),
    Trial.STABLE: (
        "The layer and the query move by part of a grid cell. The score is the share of the ten "
        "results that are still the same places. Only measures with an exact search take part."
    ),
    Trial.SCATTERED: (
        "The score is how often a noisy copy is nearer than the very same points scattered at "
        "random. A measure that only counts cannot tell, and scores 0."
    ),
    Trial.AGREEMENT: (
        "Each query gets its five most similar regions, far from it and apart from each other. "
        "They are then compared in outside data, which the measure has never seen. The score is "
        "1 if they are equal to the query there, and 0 if they are no nearer to it than random "
        "places are. Regions with too little outside data are left out."
    ),
    Trial.SIGNATURE: (
        "A query's signature is the category that is most unusually common in it, such as the "
        "university buildings of a campus. The score is the share of its five most similar "
        "regions that hold at least half as much of that category. A query counts only if five "
        "such regions exist."
    ),
}
UNSUITED = {
    Trial.SURVEY: "Not run: no region holds enough points for two halves.",
    Trial.HIDDEN: "Not run: it needs at least two categories whose counts vary between places.",
    Trial.AGREEMENT: "Not run: too few regions hold enough points. Choose another region size.",
    Trial.SIGNATURE: (
        "Not run: no category stands out strongly in several places that lie far apart."
    ),
}
