"""The warm start on the best-rated translations."""

import pandas as pd
import pytest
import tiny
import transformers

from hbfl.feedback.targets import best_translations
from hbfl.io.reading import read_lines
from hbfl.io.writing import write_lines

ONLY = [
    "imitation.enabled=true",
    "reward._target_=test_imitation.flat",
    "trainer.max_steps=1",
    "logger=csv",
]
ONLY += ["imitation.trainer.max_steps=30", "imitation.lr=0.01", "policy.beam_size=1"]


def flat(sources, translations):
    """A reward that leaves the policy as imitation made it."""
    return [0] * len(sources)


def test_the_best_translations_by_hand():
    # The mean is 0.5, so t has nothing above it, and an empty text is nothing to imitate.
    rated = [("s", "a", 0.6), ("s", "b", 0.8), ("t", "a", 0.0), ("t", "b", 0.1), ("u", "", 1.0)]
    # p wins once, q twice and loses a quarter; w has only a tie.
    pairs = [("v", "p", "q", 0.75), ("v", "q", "r", 1), ("v", "o", "q", 0), ("w", "p", "q", 0.5)]
    tables = [
        pd.DataFrame(rated, columns=["source", "translation", "target"]).assign(
            feedback="cardinal"
        ),
        pd.DataFrame(pairs, columns=["source", "translation_a", "translation_b", "target"]).assign(
            feedback="pairwise"
        ),
    ]
    both = pd.concat(tables, ignore_index=True)
    assert best_translations(both).to_numpy().tolist() == [["s", "b"], ["v", "q"]]
    assert [best_translations(table)["translation"].item() for table in tables] == ["b", "q"]
    assert best_translations(both[:0]).empty


def test_imitation_alone_improves_the_policy_and_is_cached(hbfl):
    first, second = (hbfl("train", *ONLY, f"learner.k={k}") for k in (2, 3))
    results = first.results
    assert results["imitation/best_step"] == 30 and results["best_step"] == 0
    assert results["test/bleu"] > results["baseline/bleu"] + 2
    assert "Imitating" in first.stderr and "Imitating" not in second.stderr
    assert read_lines(first.folder / "test.hyp") == read_lines(second.folder / "test.hyp")
    curves = pd.read_csv(first.folder / "metrics.csv").set_index(["name", "step"])["value"]
    assert curves["valid/bleu", 0] == curves["imitation/valid/bleu", 30]


def test_the_shuffled_control_imitates_other_translations(hbfl, demo, tmp_path):
    """Each source gets a copy of itself as a rival, rated lowest: only chance would choose it."""
    good = pd.read_csv(demo / "cardinal.csv")[["source", "reference"]]
    good = good.drop_duplicates("source").rename(columns={"reference": "translation"})
    both = pd.concat([good.assign(rating=5), good.assign(translation=good["source"], rating=1)])
    both.to_csv(path := tmp_path / "both.csv", index=False)
    given = [*ONLY, f"ratings.path={path}"]
    rated, control = (hbfl("train", *given, f"reward.shuffle={s}").results for s in (False, True))
    assert rated["test/bleu"] > control["test/bleu"] + 2


def test_imitation_that_does_harm_is_undone(hbfl, demo, tmp_path):
    ratings = pd.read_csv(demo / "cardinal.csv")[["source", "rating"]]
    ratings.assign(translation="The.").to_csv(path := tmp_path / "nonsense.csv")
    run = hbfl("train", *ONLY, f"ratings.path={path}")
    assert run.results["imitation/steps"] > run.results["imitation/best_step"] == 0
    assert read_lines(run.folder / "test.hyp") == read_lines(run.folder / "baseline.hyp")


@pytest.mark.parametrize(("favoured", "imitates"), [("reference", True), ("source", False)])
def test_without_references_held_out_ratings_judge(
    hbfl, experiment, demo, tmp_path, favoured, imitates
):
    """Copies of the sources, rated best, could be learned too: the estimator must veto that."""
    rows = pd.read_csv(demo / "cardinal.csv").drop_duplicates("source")
    good = pd.DataFrame({"source": rows["source"], "translation": rows[favoured], "rating": 5})
    pd.concat([good, good.assign(translation="The.", rating=1)]).to_csv(tmp_path / "rated.csv")
    write_lines(tmp_path / "dev.de", read_lines(demo / "adapt.valid.de")[:20])
    judge = experiment("estimator_cardinal").folder / "estimator.ckpt"
    given = [f"estimator.checkpoint={judge}", "ratings.path=rated.csv", "data.adapt.valid=dev"]
    run = hbfl(
        "train",
        *ONLY,
        *given,
        "reward._target_=null",
        "skip_checks=[language,direction]",
        cwd=tmp_path,
    )
    assert (run.results["imitation/best_step"] > 0) == imitates
    assert (run.results["test/bleu"] > run.results["baseline/bleu"] + 2) == imitates


@pytest.mark.parametrize("split", ["dev", "test"])
def test_no_source_of_validation_or_test_is_imitated(hbfl, own_files, tmp_path, split):
    sources = tiny.SOURCES[30:38]
    rows = [(x, y, stars) for x in sources for y, stars in [("Gut.", 5), ("Schlecht.", 1)]]
    rows += [("Too long.", "Gut. " * 100, 5), ("Too long. " * 100, "Gut.", 5)]
    pd.DataFrame(rows, columns=["source", "translation", "rating"]).to_csv(tmp_path / "ratings.csv")
    unbreakable = [text.replace(" ", "\xa0") for text in sources[:4]]
    write_lines(tmp_path / f"{split}.de", [*unbreakable, *tiny.SOURCES[40:44]])
    run = hbfl("train", *own_files, *ONLY, "policy.lora=2", cwd=tmp_path)
    assert "translations of 4 sources" in run.stderr
    assert run.results["imitation/steps"] == 2  # two epochs of one batch
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(run.folder / "model")
    assert not any("lora" in name for name in model.state_dict())


@pytest.mark.parametrize(
    "lacking",
    [
        "ratings.path=null",
        "data.adapt.valid=train",
        "reward._target_=hbfl.rewards.controls.constant",
    ],
)
def test_where_it_makes_no_sense_the_learner_runs_alone(hbfl, own_files, tmp_path, lacking):
    run = hbfl("train", *own_files, *ONLY, lacking, cwd=tmp_path)
    assert "Imitation is left out" in run.stderr
    assert run.results["steps"] == 1 and "imitation/steps" not in run.results
