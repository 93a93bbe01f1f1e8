"""`causalrep fit`."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from causalrep.cli import say, warn
from causalrep.cli.request import Request
from causalrep.core.config import parse
from causalrep.core.errors import DataError
from causalrep.core.files import check_folder, is_writable, output_folder, write_json
from causalrep.data.images.files import Listing
from causalrep.data.images.store import FeatureSettings
from causalrep.data.overview import describe
from causalrep.data.targets import check_threshold
from causalrep.data.task import Task
from causalrep.fit.estimator import sharing_warnings
from causalrep.model.storage import write_model
from causalrep.report.model_page import Findings, headline, render_model, render_private, summary
from causalrep.report.parts import REPORT
from causalrep.report.validation_page import write_by_domain, write_private
from causalrep.workflow.assessment import MOST_FOLDS, fit_and_assess, held_out_groups, row_names
from causalrep.workflow.cross_validation import Coding
from causalrep.workflow.features import feature_settings, listed_task, read_images
from causalrep.workflow.progress import working
from causalrep.workflow.shortcut_view import view_of_model
from causalrep.workflow.subgroups import subgroup_values


def run_fit(args: Namespace) -> None:
    """Fit and assess a model. All that shows single rows goes into a folder of its own."""
    request = Request(args)
    out = args.out
    check_folder(out, "fit")
    private = _private_folder(out, args.private)
    listing = request.list_images() if request.has_images else None
    images = listing.images if listing else []
    task = _read_images(request, listing) if listing else request.read_rows()
    _, test = request.domains(task)
    if listing:  # They were shown before they were decoded.
        overview = describe(task, test, "images")
        warn(task.warnings)
    else:
        overview = request.show(task)

    report = request.report
    coding = Coding.of(task, test, report.event)
    check_threshold(coding.classes[: coding.known], report.threshold)
    folds = MOST_FOLDS if report.in_turn else 0
    assessment = fit_and_assess(
        task, test, args.method, request.settings, args.seed, folds, report.event
    )
    model = assessment.model
    if model.card.backbone:
        model.load_backbone()  # The folder holds its weights, so that it predicts with no network.
    said = set(overview.warnings)
    warnings = [*assessment.warnings, *model.card.warnings, *sharing_warnings(model.card.notes)]
    overview.warnings = list(dict.fromkeys([*overview.warnings, *warnings]))
    with working("writing"), ExitStack() as folders:  # Neither appears until both are written.
        view = view_of_model(model, task, test, images)
        findings = Findings.of(assessment, view, report.threshold)
        model.card.notes = {"headline": headline(findings)} | model.card.notes
        folder = folders.enter_context(output_folder(out, "fit"))
        write_model(model, folder)
        write_json(folder / "metrics.json", assessment.metrics)
        render_model(findings, overview, task, test).write(folder)
        write_by_domain(findings.shared, folder)
        if private:
            folder = folders.enter_context(output_folder(private, "private"))
            render_private(findings, args.data.name, overview).write(folder)
            write_private(findings.whole, folder)
    warn(text for text in warnings if text not in said)
    say(summary(findings))
    say(_whereabouts(out, private, has_gallery=bool(view and (view.gallery or view.texts))))


def _private_folder(out: Path, given: Path | None) -> Path | None:
    """Return the private folder, checked, or None if there is no room for one beside `out`."""
    named = out.resolve() if out.name == ".." else out
    private = given or named.with_name(f"{named.name}.private")
    first, second = out.resolve(), private.resolve()
    if first.is_relative_to(second) or second.is_relative_to(first):
        raise DataError(
            f"The private folder {private} would be handed over with the model in {out}. Give a "
            "--private and an --out of which neither lies in the other."
        )
    if not (given or private.exists() or is_writable(private)):
        return None  # As beside a mount point. The model needs nothing that would go there.
    check_folder(private, "private")
    return private


def _whereabouts(out: Path, private: Path | None, has_gallery: bool) -> Iterator[str]:
    if private is None:
        yield f"Cannot write beside {out}. To keep what shows single rows, give --private."
    else:
        yield f"What shows single rows is in {private}. Keep that folder private."
        if has_gallery:
            yield f"Examples of the shortcut are in {private / REPORT}"
    yield f"The report is {out / REPORT}"


def _read_images(request: Request, listing: Listing) -> Task:
    listed = listed_task(listing, request.args.data)
    trained, _ = request.domains(listed)
    by = request.read_subgroups() if request.args.by else None
    request.show(listed)  # Before the backbone, which takes minutes.
    values = feature_settings(listing, trained, request.decoding)
    # A domain that is held out in turn has no more say in the intensity scale than a test domain.
    groups = held_out_groups(trained) if request.report.in_turn else []
    task = read_images(listing, parse(FeatureSettings, values), trained, groups)
    if by is None:
        return task
    by = by[~by.index.duplicated()].reindex(row_names(task))
    return replace(task, subgroups=subgroup_values(by))
