"""A training job from start to end. All inputs are read and checked before anything is trained."""

from pathlib import Path

from hbfl.modeling.devices import describe_device
from hbfl.modeling.quiet import quiet_libraries
from hbfl.pipeline.adapt_stage import AdaptStage
from hbfl.pipeline.estimator_stage import EstimatorStage
from hbfl.pipeline.evaluation import Evaluation
from hbfl.pipeline.job import Job
from hbfl.pipeline.policy_stage import PolicyStage
from hbfl.pipeline.reliability import assess
from hbfl.pipeline.settings import TrainSettings
from hbfl.policies import HfPolicy, Policy
from hbfl.runs.console import say, warn
from hbfl.runs.errors import Diverged, UnfaithfulExport, UserError
from hbfl.runs.folder import begin
from hbfl.runs.run import Run
from hbfl.runs.writing import check_output, copy_file


def train(settings: TrainSettings, run: Run) -> None:
    quiet_libraries()
    if (name := settings.policy.name) and Path(name).is_dir():
        check_output(run.folder / "model" / "config.json", Path(name, "config.json"))
    job = Job(settings, run)
    stages = {
        "reliability": _reliability,
        "pretrain": _pretrain,
        "estimator": _estimator,
        "baseline": _baseline,
        "adapt": _adapt,
    }
    stages[settings.stage](job)
    run.results["simulated"] = job.inputs.simulated


def _begin(job: Job) -> None:
    """All inputs are read and checked."""
    begin(job.run.folder)
    job.leaks.announce()
    job.run.results.update(job.leaks.results(), device=describe_device(job.device))
    say(f"Device: {job.run.results['device']}")


def _reliability(job: Job) -> None:
    assess(job.settings, job.run, job.inputs)
    begin(job.run.folder)


def _pretrain(job: Job) -> None:
    evaluation, stage = _evaluation(job), PolicyStage(job)
    _begin(job)
    _store(stage.policy, job, evaluation)
    if evaluation:
        evaluation.record(evaluation.starting_output(stage))


def _estimator(job: Job) -> None:
    if job.settings.estimator.checkpoint:
        raise UserError("This experiment fits a new estimator: drop estimator.checkpoint.")
    stage = EstimatorStage(job)
    _begin(job)
    copy_file(stage.checkpoint, job.run.folder / "estimator.ckpt")


def _baseline(job: Job) -> None:
    evaluation, stage = Evaluation(job), PolicyStage(job)
    _begin(job)
    output = evaluation.starting_output(stage)
    stage.policy.save(job.run.folder / "policy.ckpt")
    evaluation.record(output, output)
    job.run.results["steps"] = 0


def _adapt(job: Job) -> None:
    evaluation, start = _evaluation(job), PolicyStage(job)
    learner = AdaptStage(job, start)
    _begin(job)
    if job.inputs.simulated and job.settings.ratings.files:
        warn("Your ratings are being used on the demo's sentences. For yours, add data=custom.")
    if evaluation:
        before = evaluation.starting_output(start)
    try:
        changed = learner.adapt(start.policy)
    except Diverged as error:
        _store(start.policy, job, evaluation)
        raise UserError(f"{error} The best policy so far is in {job.run.folder}.") from error
    _store(start.policy, job, evaluation)
    if evaluation:
        after = evaluation.translate(start.policy, job.run.folder) if changed else before
        evaluation.record(after, before)


def _evaluation(job: Job) -> Evaluation | None:
    if job.inputs.has_corpus("adapt.test"):
        return Evaluation(job)
    warn("data.adapt.test is not set, so the policy will not be tested.")
    return None


def _store(policy: Policy, job: Job, evaluation: Evaluation | None) -> None:
    policy.save(job.run.folder / "policy.ckpt")
    if isinstance(policy, HfPolicy):
        sources = evaluation.test.sources if evaluation else []
        try:
            policy.export(job.run.folder / "model", job.settings.policy.beam_size, sources)
        except UnfaithfulExport as error:  # the checkpoint and its scores still hold
            job.run.results["export_error"] = str(error)
