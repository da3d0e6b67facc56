"""A training job from start to end. All inputs are read and checked before anything is trained."""

from hbfl.modeling.quiet import quiet_libraries
from hbfl.pipeline.adapt_stage import AdaptStage
from hbfl.pipeline.estimator_stage import EstimatorStage
from hbfl.pipeline.evaluation import Evaluation
from hbfl.pipeline.job import Job
from hbfl.pipeline.policy_stage import PolicyStage
from hbfl.pipeline.settings import TrainSettings
from hbfl.runs.console import say, warn
from hbfl.runs.errors import UserError
from hbfl.runs.files import check_output, copy_file
from hbfl.runs.run import Run


def train(settings: TrainSettings, run: Run) -> None:
    quiet_libraries()
    if settings.policy.checkpoint:
        check_output(run.folder / "policy.ckpt", settings.policy.checkpoint)
    job = Job(settings, run)
    stages = {
        "pretrain": _pretrain,
        "estimator": _estimator,
        "baseline": _baseline,
        "adapt": _adapt,
    }
    stages[settings.stage](job)
    run.results["simulated"] = job.inputs.simulated


def _pretrain(job: Job) -> None:
    evaluation = Evaluation(job) if job.inputs.has_corpus("adapt.test") else None
    stage = PolicyStage(job)
    stage.policy.save(job.run.folder / "policy.ckpt")
    if evaluation:
        evaluation.record(test=evaluation.starting_output(stage))
    else:
        say("data.adapt.test is not set, so the policy was not tested.")


def _estimator(job: Job) -> None:
    if job.settings.estimator.checkpoint:
        raise UserError("This experiment fits a new estimator: drop estimator.checkpoint.")
    copy_file(EstimatorStage(job).checkpoint, job.run.folder / "estimator.ckpt")


def _baseline(job: Job) -> None:
    evaluation, stage = Evaluation(job), PolicyStage(job)
    output = evaluation.starting_output(stage)
    stage.policy.save(job.run.folder / "policy.ckpt")
    evaluation.record(baseline=output, test=output)
    job.run.results["steps"] = 0


def _adapt(job: Job) -> None:
    evaluation, start = Evaluation(job), PolicyStage(job)
    learner = AdaptStage(job, start)
    if job.inputs.simulated and job.settings.ratings.files:
        warn("Your ratings are being used on the demo's sentences. For yours, add data=custom.")
    before = evaluation.starting_output(start)
    fitted = learner.adapt(start.policy)
    start.policy.save(job.run.folder / "policy.ckpt")
    job.run.results.update(fitted._asdict())
    if fitted.best_step:
        say(f"Keeping the policy from step {fitted.best_step} of {fitted.steps}.")
    else:
        say("No step beat the starting policy on validation, so that is the one kept.")
    after = evaluation.translate(start.policy) if fitted.best_step else before
    evaluation.record(baseline=before, test=after)
