"""Training the lexicon, as far as that needs no teacher."""

import pytest

from similar_regions.core.attributes.lexicon import NO_KIND, Lexicon, bundled_lexicon
from similar_regions.core.attributes.lexicon.spelling import plain_words
from similar_regions.core.learn.lexicon.glossary import (
    read_everyday_names,
    read_hierarchy,
    read_synonyms,
)


def test_the_bundled_lexicon_was_trained_from_the_present_lists():
    (tree, listings), lexicon = read_hierarchy(), bundled_lexicon()
    assert tree == lexicon.tree
    named = [one for one in listings if "/" not in one.entry and not one.entry.isdecimal()]
    read = lexicon.read([one.entry for one in named]).each
    assert [one.entry for one, meaning in zip(named, read) if meaning.kind != one.kind] == []
    assert all(lexicon.knows(name) for name, _ in read_everyday_names())
    keys = [set(map(lexicon.synonym_key, line)) for line in read_synonyms()]
    assert all(len(each) == 1 for each in keys) and len(set.union(*keys)) == len(keys)


def test_a_fitted_guesser_reads_new_labels_in_numpy():
    pytest.importorskip("torch")
    from similar_regions.core.learn.lexicon.fitting import GuesserRecipe, Lesson, fit_guesser

    tree = bundled_lexicon().tree
    bar, park = tree.names.index("Bar"), tree.names.index("Park")
    lessons = [
        Lesson(plain_words(f"{word} {noun}"), {kind: 1.0}, 1.0)
        for word in ("red", "old", "big", "quiet", "town")
        for noun, kind in (("tavern", bar), ("meadow", park), ("theft", NO_KIND))
    ]
    recipe = GuesserRecipe(buckets=512, width=8, units=16, epochs=70)
    guesser = fit_guesser(lessons * 100, len(tree.names), recipe)
    meanings = Lexicon(tree, {}, guesser).read(["New Tavern", "green_meadows", "Petty theft"])
    assert meanings.kinds == ["Bar", "Park", None]
