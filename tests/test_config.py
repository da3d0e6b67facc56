import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from hbfl.cli.command import CONF
from hbfl.io.errors import UserError
from hbfl.pipeline.components import bind
from hbfl.pipeline.settings.base import parse
from hbfl.pipeline.settings.train import TrainSettings

# Last stage, feedback, filter and objective.
EXPERIMENTS = {
    "pretrain": ("pretrain", None, "none", "mrt"),
    "baseline": ("baseline", None, "none", "mrt"),
    "reliability": ("reliability", None, "rater", "mrt"),
    "recommended": ("adapt", "all", "none", "rloo"),
    "opl": ("adapt", None, "none", "opl"),
    **{
        f"{name}_{feedback}{suffix}": (stage, feedback, chosen, "mrt")
        for name, stage in [("estimator", "estimator"), ("rl", "adapt")]
        for feedback in ("cardinal", "pairwise")
        for suffix, chosen in [("", "none"), ("_filtered", "rater")]
    },
}


def settings(*overrides):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        config = compose("train", list(overrides))
    return parse(TrainSettings, OmegaConf.to_container(config, resolve=True))


def test_every_experiment_sets_what_its_name_says():
    assert {path.stem for path in (CONF / "experiment").iterdir()} == set(EXPERIMENTS)
    for name, expected in EXPERIMENTS.items():
        s = settings(f"+experiment={name}")
        objective = s.learner.objective["_target_"].rpartition(".")[2]
        assert (s.stage, s.ratings.feedback, s.ratings.filter, objective) == expected


NODES = {
    "policy": lambda s: s.policy.model,
    "estimator": lambda s: s.estimator.model,
    "learner": lambda s: s.learner.objective,
    "reward": lambda s: {name: value for name, value in s.reward.items() if name != "shuffle"},
    "optimizer": lambda s: s.optimizer,
    "schedule": lambda s: s.schedule,
    "safeguards": lambda s: s.learner.objective,
    "data": lambda s: s.estimator.model,
}


@pytest.mark.parametrize("group", NODES)
def test_every_choice_composes_and_binds(group):
    choices = {path.stem: settings(f"{group}={path.stem}") for path in (CONF / group).iterdir()}
    assert len({s.model_dump_json() for s in choices.values()}) == len(choices)
    nodes = [node for s in choices.values() if (node := NODES[group](s))["_target_"]]
    assert nodes
    for node in nodes:
        bound = bind(node, group)
        assert node["_target_"].endswith(bound.target.__name__)
        assert bound.arguments.keys() == node.keys() - {"_target_"}


def test_a_learner_chooses_among_the_policys_rates():
    rates = [
        settings("policy=hf", *words).learner.lr
        for words in ([], ["learner=opl"], ["learner=opl", "learner.lr=0.5"])
    ]
    assert rates == [2e-4, 2e-5, 0.5]


def test_real_data_brings_the_encoder_unless_told_otherwise():
    assert "Encoder" in settings("data=wmt_ted").estimator.model["_target_"]
    assert "BiLstm" in settings("data=wmt_ted", "estimator=bilstm_cnn").estimator.model["_target_"]


def test_the_papers_preset():
    s = settings("policy=gru_paper")
    assert (s.policy.model["hidden"], s.policy.model["embedding"], s.learner.lr) == (
        1024,
        500,
        1e-5,
    )


def test_a_components_arguments_are_checked_against_its_signature():
    with pytest.raises(UserError, match=r"learner\.objective\.alpha=0 is not valid"):
        bind(settings("learner.objective.alpha=0").learner.objective, "learner.objective")
    with pytest.raises(UserError, match=r"Unknown setting policy\.model\.hiden"):
        bind(settings("+policy.model.hiden=3").policy.model, "policy.model")
