"""The page that compares several results."""

from embryosim.experiments.evaluation.pages import plots
from embryosim.experiments.evaluation.pages.report import trend_sections
from embryosim.experiments.evaluation.ranking import Ranking
from embryosim.experiments.evaluation.summary import MEANINGS
from embryosim.experiments.reports.page import Picture, Section

_MOST_PLOTTED = 12


def sections(ranking: Ranking) -> list[Section]:
    table, results = ranking.table, ranking.evaluations
    unbroken = table.replace("–", "\N{WORD JOINER}–\N{WORD JOINER}", regex=True)
    rows = [(score, *cells, MEANINGS[score]) for score, *cells in unbroken.itertuples()]
    page = [Section(text=f"Note: {note}") for note in ranking.notes]
    page.append(Section("Scores", ranking.method, ["", *table.columns, ""], rows))
    if telling := [
        score for score in table.index if ranking.beaten(score) and all(table.loc[score])
    ]:
        plot = plots.intervals(ranking.scores, telling[:_MOST_PLOTTED])
        page.append(Section("Scores that tell the results apart", pictures=[Picture(plot)]))
    found = ranking.findings or ["No factor makes a clear difference between them."]
    page.append(Section("Where they differ", items=found))
    page += trend_sections(results, ["recall", "iou", "link_recall", "division_recall"])
    for name, result in results.items():
        page.append(
            Section(f"Where {name} fails", items=result.findings or ["No factor stands out."])
        )
    return page
