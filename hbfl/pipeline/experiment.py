"""The chain of stages for each value of `stage`. All inputs are checked before any work."""

from pathlib import Path

from hbfl.io import check_output
from hbfl.io.errors import UnfaithfulExport, UserError
from hbfl.pipeline.adapt import adapt, needs_estimator
from hbfl.pipeline.estimator import fit_estimator, given_estimator
from hbfl.pipeline.evaluation import Evaluation
from hbfl.pipeline.imitation import imitate
from hbfl.pipeline.job import Job
from hbfl.pipeline.pretrain import given_policy, pretrain, starting_policy
from hbfl.pipeline.settings.train import TrainSettings
from hbfl.pipeline.stage import Ref
from hbfl.policies import Policy
from hbfl.runs import Run, say, warn
from hbfl.runs.folder import begin
from hbfl.training.devices import describe_device
from hbfl.training.quiet import quiet_libraries


def run_experiment(settings: TrainSettings, run: Run) -> None:
    quiet_libraries()
    if (name := settings.policy.name) and Path(name).is_dir():
        check_output(run.folder / "model" / "config.json", Path(name, "config.json"))
    _CHAINS[settings.stage](job := Job(settings, run))
    run.results["simulated"] = job.inputs.simulated


def _pretrain(job: Job) -> None:
    evaluation, policy = _evaluation(job), pretrain(job, given_policy(job), last=True)
    _begin(job)
    _export(job, policy, evaluation)
    if evaluation:
        evaluation.record(evaluation.cached_output(policy))


def _estimator(job: Job) -> None:
    if job.settings.estimator.checkpoint:
        raise UserError("This experiment fits a new estimator: drop estimator.checkpoint.")
    estimator = fit_estimator(job, None, last=True)
    _begin(job)
    estimator.results()


def _baseline(job: Job) -> None:
    evaluation, policy = Evaluation(job), starting_policy(job)
    _begin(job)
    policy.view.save(job.run.folder / "policy.ckpt")
    evaluation.record(output := evaluation.cached_output(policy), output)
    job.run.results["steps"] = 0


def _adapt(job: Job) -> None:
    evaluation, start, estimator = _evaluation(job), starting_policy(job), None
    if needs_estimator(job):
        estimator = given_estimator(job) or fit_estimator(job, start)
    elif job.settings.estimator.checkpoint:
        say("This learner or reward takes no estimator, so estimator.checkpoint goes unused.")
    policy = imitate(job, start) if job.settings.imitation.enabled else start
    policy = adapt(job, policy, estimator, last=True)
    _begin(job)
    if job.inputs.simulated and job.settings.ratings.files:
        warn("Your ratings are being used on the demo's sentences. For yours, add data=custom.")
    start.results()
    before = evaluation.cached_output(start) if evaluation else []
    _export(job, policy, evaluation)
    if evaluation:
        changed = any(job.run.results.get(name) for name in ("best_step", "imitation/best_step"))
        after = evaluation.translate(policy, job.run.folder) if changed else before
        evaluation.record(after, before)


def _begin(job: Job) -> None:
    begin(job.run.folder)
    job.leaks.announce()
    job.run.results.update(job.leaks.results(), device=describe_device(job.device))


def _evaluation(job: Job) -> Evaluation | None:
    if job.inputs.has_corpus("adapt.test"):
        return Evaluation(job)
    warn("data.adapt.test is not set, so the policy will not be tested.")
    return None


def _export(job: Job, policy: Ref[Policy], evaluation: Evaluation | None) -> None:
    sources = evaluation.test.sources if evaluation else []
    try:
        policy.view.export(job.run.folder / "model", job.settings.policy.beam_size, sources)
    except UnfaithfulExport as error:  # the checkpoint and its scores still hold
        job.run.results["export_error"] = str(error)


_CHAINS = {"pretrain": _pretrain, "estimator": _estimator, "baseline": _baseline, "adapt": _adapt}
