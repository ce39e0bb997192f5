"""The figures over all the cities, and the targets that are set on them."""

from command import goal_cell, markdown, measure_rows, target_rows
from similar_regions.core.evaluation import verdict
from similar_regions.core.evaluation.protocol import Trial
from similar_regions.core.evaluation.scores import Score, mean_scores
from similar_regions.core.evaluation.suite import ROOT_COUNTS, is_character
from similar_regions.core.evaluation.verdict import Goal

CNN_GAIN = 0.02
# A setting without the CNN has "equal Signature" if it is at most this far below.
SIGNATURE_SLACK = 0.02
SAME_PLACES = 0.75


def print_summary(settings, evaluations, kinds, words):
    """`kinds` has each measure's score in each task, and `words` a score for each vocabulary."""
    name, first = next(iter(settings.items()))
    runs = list(evaluations.values())
    columns = {}
    for trial in verdict.own_trials(True):
        for free in False, True:
            rows = [outcome.scores for outcome in outcomes(runs, trial, free)]
            if len(rows) > 1:
                title = f"{trial.value}{' through find' * free}, mean of {len(rows)}"
                columns[title] = mean_scores(rows)
    if columns:
        print(f"## All layers\n\n{markdown(measure_rows(columns))}")
    if not is_character(first):
        for title, score in words.items():
            print(f"Other words, {title}: {score:.3f}\n")
        print_targets(name, target_rows(evaluations))
        return
    targets = [
        *lookalike_targets(name, runs),
        *cnn_target(settings, runs),
        *other_targets(name, runs),
        *kinds_targets(settings, kinds),
        *((f"Other words: {title}", SAME_PLACES, score) for title, score in words.items()),
    ]
    rows = [
        [title, f"≥ {least:.2g}", goal_cell(Goal(Trial.AGREEMENT, title, least, score))]
        for title, least, score in targets
    ]
    print_targets(name, (["Figure", "Target", name], rows))


def print_targets(name, table):
    if table[1]:
        print(f"## Targets of {name}\n\n{markdown(table)}")


def outcomes(runs, trial, free=False):
    return [outcome for run in runs for outcome in run.of(trial, free)]


def means(runs, trial, free=False):
    return mean_scores([outcome.scores for outcome in outcomes(runs, trial, free)])


def lookalike_targets(name, runs):
    for free in False, True:
        how = " through find" * free
        agreement, signature = (means(runs, t, free) for t in (Trial.AGREEMENT, Trial.SIGNATURE))
        if ROOT_COUNTS in agreement:
            lead = agreement[name] - agreement[ROOT_COUNTS]
            yield f"Agreement{how}: mean lead over root counts", verdict.AGREEMENT_LEAD, lead
        if ROOT_COUNTS in agreement and not free:
            worst = verdict.worst_task(outcomes(runs, Trial.AGREEMENT), name)
            yield f"Agreement: {worst.figure}", worst.least, worst.score
        if signature:
            yield f"Signature{how}: mean", verdict.SIGNATURE_SHARE, signature[name]


def cnn_target(settings, runs):
    """The lead over the best of the settings at LAYOUT 0 that keep the first one's Signature."""
    name = next(iter(settings))
    agreement, signature = means(runs, Trial.AGREEMENT), means(runs, Trial.SIGNATURE)
    rivals = [
        other
        for other, similarity in settings.items()
        if other != name and similarity.layout == 0 and agreement and signature
        if signature[other].value >= signature[name].value - SIGNATURE_SLACK
    ]
    if rivals:
        best = max(rivals, key=lambda other: agreement[other].value)
        title = f"Agreement: lead over “{best}”, the best of {len(rivals)} without the CNN"
        yield title, CNN_GAIN, agreement[name] - agreement[best]


def other_targets(name, runs):
    tested = [run for run in runs if run.best_baseline(Trial.HIDDEN)]
    if tested:
        hidden = means(tested, Trial.HIDDEN)
        best = max(tested[0].baselines, key=lambda rival: hidden[rival].value)
        yield f"Hidden categories: mean lead over “{best}”", 0, hidden[name] - hidden[best]
        leads = [
            run.scores(Trial.HIDDEN)[name]
            - run.scores(Trial.HIDDEN)[run.best_baseline(Trial.HIDDEN)]
            for run in tested
        ]
        yield "Hidden categories: mean lead over each layer's best baseline", 0, Score.mean(leads)
    for trial, least in (
        (Trial.SCATTERED, verdict.SCATTERED_SHARE),
        (Trial.STABLE, verdict.STABLE_SHARE),
    ):
        scores = [outcome.scores[name] for outcome in outcomes(runs, trial)]
        if scores:
            yield f"{trial.value}: the worst layer", least, min(scores, key=lambda s: s.value)


def kinds_targets(settings, kinds):
    name = next(iter(settings))
    for task, scores in kinds.items():
        rivals = [rival for rival in scores if rival not in settings]
        if rivals:
            best = max(rivals, key=lambda rival: scores[rival].value)
            # Level with a baseline is not above it.
            yield f"Kinds, {task}: lead over “{best}”", 0.001, scores[name] - scores[best]
