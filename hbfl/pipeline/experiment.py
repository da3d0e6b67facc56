"""The chain of stages for each value of `stage`. All inputs are checked before any work."""

from collections.abc import Callable
from pathlib import Path

from hbfl.io import check_output
from hbfl.io.errors import UnfaithfulExport, UserError
from hbfl.pipeline.adapt import adapt, needs_estimator
from hbfl.pipeline.estimator import fit_estimator, given_estimator
from hbfl.pipeline.evaluation import Evaluation
from hbfl.pipeline.imitation import imitate
from hbfl.pipeline.job import Job
from hbfl.pipeline.pretrain import given_policy, pretrain, starting_policy
from hbfl.pipeline.reranking import Reranking
from hbfl.pipeline.settings.train import TrainSettings
from hbfl.pipeline.stage import Ref
from hbfl.policies import Policy
from hbfl.reporting.verdict import policy_changed, unlearnable
from hbfl.runs import Run, say, warn
from hbfl.runs.folder import begin
from hbfl.training.devices import describe_device
from hbfl.training.quiet import quiet_libraries

Work = Callable[[], None]


def run_experiment(settings: TrainSettings, run: Run) -> None:
    job, work = plan_experiment(settings, run)
    begin(run.folder)
    job.leaks.announce()
    run.results.update(job.leaks.results(), device=describe_device(job.device))
    work()
    run.results["simulated"] = job.inputs.simulated


def plan_experiment(settings: TrainSettings, run: Run) -> tuple[Job, Work]:
    """The job with its inputs checked and its stages planned, and the work still to do."""
    quiet_libraries()
    if (name := settings.policy.name) and Path(name).is_dir():
        check_output(run.folder / "model" / "config.json", Path(name, "config.json"))
    job = Job(settings, run)
    return job, _CHAINS[settings.stage](job)


def _pretrain(job: Job) -> Work:
    evaluation, policy = _evaluation(job), pretrain(job, given_policy(job), last=True)
    announce = evaluation.planned(policy) if evaluation else None

    def work() -> None:
        _export(job, policy, evaluation)
        if evaluation and announce:
            announce()
            evaluation.record(evaluation.cached_output(policy))

    return work


def _estimator(job: Job) -> Work:
    if job.settings.estimator.checkpoint:
        raise UserError("This experiment fits a new estimator: drop estimator.checkpoint.")
    estimator = fit_estimator(job, None, last=True)
    return lambda: job.run.results.update(estimator.results())


def _baseline(job: Job) -> Work:
    evaluation, policy = Evaluation(job), starting_policy(job)
    announce = evaluation.planned(policy)

    def work() -> None:
        policy.view.save(job.run.folder / "policy.ckpt")
        announce()
        evaluation.record(output := evaluation.cached_output(policy), output)
        job.run.results["steps"] = 0

    return work


def _adapt(job: Job) -> Work:
    settings, results = job.settings, job.run.results
    evaluation, start, estimator = _evaluation(job), starting_policy(job), None
    if needs_estimator(job):
        estimator = given_estimator(job) or fit_estimator(job, start)
    elif settings.estimator.checkpoint:
        say("This learner or reward takes no estimator, so estimator.checkpoint goes unused.")
    policy = imitate(job, start, estimator) if settings.imitation.enabled else start
    policy = adapt(job, policy, estimator, last=True)
    announce = evaluation.planned(start, adapted=True) if evaluation else None
    reranking = Reranking(job, evaluation) if estimator and settings.rerank else None
    if job.inputs.simulated and settings.ratings.files:
        warn("Your ratings are being used on the demo's sentences. For yours, add data=custom.")
    checked = not (
        "learnable" in settings.skip_checks or settings.ratings.permute or job.format == 1
    )

    def work() -> None:
        start.results()
        if estimator and unlearnable(estimator.results()) and checked:
            results["stopped"] = True
            return
        _export(job, policy, evaluation)
        if evaluation and announce:
            announce()
            before = evaluation.cached_output(start)
            changed = policy_changed(results)
            after = evaluation.translate(policy, job.run.folder) if changed else before
            evaluation.record(after, before)
        if estimator:
            estimator.view.save(job.run.folder / "estimator.ckpt")
        if estimator and reranking:
            reranking.run(policy, estimator)

    return work


def _evaluation(job: Job) -> Evaluation | None:
    if job.inputs.has_corpus("adapt.test"):
        return Evaluation(job)
    warn("data.adapt.test is not set, so the policy will not be tested.")
    return None


def _export(job: Job, policy: Ref[Policy], evaluation: Evaluation | None) -> None:
    sources = evaluation.test.sources if evaluation else []
    policy.view.export_adapter(job.run.folder / "adapter")
    try:
        policy.view.export(job.run.folder / "model", job.settings.policy.beam_size, sources)
    except UnfaithfulExport as error:  # the checkpoint and its scores still hold
        job.run.results["export_error"] = str(error)


_CHAINS = {"pretrain": _pretrain, "estimator": _estimator, "baseline": _baseline, "adapt": _adapt}
