"""Train the lexicon: `python -m similar_regions.core.learn.lexicon DATA`."""

from __future__ import annotations

import argparse
import zlib
from collections.abc import Collection
from pathlib import Path

from ...attributes.lexicon import NO_KIND
from ...attributes.lexicon.lexicon import FOLDER, Lexicon
from ...attributes.lexicon.spelling import plain_words
from ...dataset import read_columns
from .fitting import GuesserRecipe, Lesson, fit_guesser
from .glossary import NO_PLACE, Glossary, Sense, strict_synonyms
from .lessons import Tutor, gather_lessons
from .teacher import Teacher


def prepare(
    data: Path, teacher: Teacher, withheld: Collection[str], validate: bool
) -> tuple[Glossary, list[Lesson], dict[str, dict[str, Sense]]]:
    """The glossary and the lessons, and the names that were set aside from both."""
    glossary = Glossary(data)
    glossary.gather(Tutor(teacher, glossary).refine)
    species, genera = read_columns(data / "train" / "trees_trafford.csv.gz", ["category", "genus"])
    trees = sorted({plain_words(name) for name in species + genera} - {""})
    aside: dict[str, dict[str, Sense]] = {}
    if validate:
        own = {plain_words(name) for name in glossary.tree.names}
        for words in sorted(glossary.senses):
            if _is_aside(words) and words not in own and not words.isdecimal():
                sense = glossary.senses.pop(words)
                group = "English" if glossary.english.pop(words, None) else "Other languages"
                aside.setdefault("No places" if sense == NO_PLACE else group, {})[words] = sense
        aside["Trees"] = {name: NO_PLACE for name in trees if _is_aside(name.split()[0])}
        trees = [name for name in trees if name not in aside["Trees"]]
    unseen = {words for group in aside.values() for words in group}
    for language in withheld:
        unseen |= glossary.translated[language] - glossary.english.keys()
    for words in unseen:
        glossary.senses.pop(words, None)
    lessons = gather_lessons(glossary, teacher, trees, seed=0)
    return glossary, [lesson for lesson in lessons if lesson.words not in unseen], aside


def _is_aside(words: str) -> bool:
    return zlib.crc32(words.encode()) % 10 == 0


def report(lexicon: Lexicon, aside: dict[str, dict[str, Sense]]) -> None:
    """How often a name that was set aside gets a meaning, and how often that is right."""
    tree = lexicon.tree
    print("| Set aside | Names | Given a meaning | Of those, right kind | Right family |")
    print("|---|--:|--:|--:|--:|")
    for group, senses in sorted(aside.items()):
        pairs = [
            (meaning.kind, sense.kind)
            for meaning, sense in zip(lexicon.guess(list(senses)), senses.values())
            if meaning.kind != NO_KIND
        ]
        pairs_of_places = [(guess, true) for guess, true in pairs if true != NO_KIND]
        kinds = sum(guess in tree.lineage(true) for guess, true in pairs_of_places)
        families = sum(tree.family_of[a] == tree.family_of[b] for a, b in pairs_of_places)
        shares = len(pairs) / len(senses), kinds / max(len(pairs), 1), families / max(len(pairs), 1)
        print(f"| {group} | {len(senses)} | " + " | ".join(f"{x:.2f}" for x in shares) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the lexicon.")
    parser.add_argument("data", type=Path, help="the folder that holds words/ and train/")
    parser.add_argument("--output", type=Path, default=FOLDER, help="the folder for the file")
    parser.add_argument("--cache", type=Path, default=Path("build/lexicon/teacher.npz"))
    parser.add_argument(
        "--validate", action="store_true", help="score a tenth of the names, and save nothing"
    )
    parser.add_argument(
        "--withhold", nargs="+", default=[], metavar="LANGUAGE", help="learn no preset's name"
    )
    options = parser.parse_args()
    teacher = Teacher(options.cache)
    glossary, lessons, aside = prepare(options.data, teacher, options.withhold, options.validate)
    print(f"{len(glossary.tree.names)} kinds, {len(glossary.senses)} names, {len(lessons)} lessons")
    guesser = fit_guesser(lessons, len(glossary.tree.names), GuesserRecipe())
    lexicon = Lexicon(glossary.tree, glossary.by_sense(), guesser)
    if options.validate:
        report(lexicon, aside)
    else:
        synonyms = strict_synonyms(options.data, lexicon)
        lexicon = Lexicon(glossary.tree, glossary.by_sense(), guesser, synonyms)
        lexicon.save(path := options.output / f"{lexicon.fingerprint}.npz")
        print(f"Wrote {path}: {path.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
