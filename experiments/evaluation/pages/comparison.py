"""The page that compares several results."""

from embryosim.experiments.evaluation.findings import NO_FINDING
from embryosim.experiments.evaluation.pages import plots
from embryosim.experiments.evaluation.pages.report import trend_sections
from embryosim.experiments.evaluation.sheets import SheetComparison
from embryosim.experiments.reports.page import Section

_MOST_PLOTTED = 12


def sections(comparison: SheetComparison) -> list[Section]:
    page, table, results = comparison.score_sections(), comparison.table, comparison.evaluations
    if telling := [
        name for name in table.index if comparison.beaten(name) and all(table.loc[name])
    ]:
        plot = plots.intervals(comparison.scores, telling[:_MOST_PLOTTED])
        page.append(Section("Scores that tell the results apart", pictures=[plot]))
    found = comparison.findings or ["No factor makes a clear difference between them."]
    page.append(Section("Where they differ", items=found))
    page += trend_sections(results, ["recall", "iou", "link_recall", "division_recall"])
    for name, result in results.items():
        page.append(Section(f"Where {name} fails", items=result.findings or [NO_FINDING]))
    return page
