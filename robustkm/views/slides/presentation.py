"""Assembly of the deck, and its title, outlier and methods slides."""

from robustkm.analysis.cluster_summary import build_cluster_summary
from robustkm.analysis.outcome import summarise_outcomes
from robustkm.analysis.outlier_scores import rank_outliers
from robustkm.analysis.rules import fit_rule_set
from robustkm.analysis.run import Run
from robustkm.analysis.validation import validate_run
from robustkm.utils.text import format_count
from robustkm.views.cluster_cards import build_cluster_cards
from robustkm.views.k_selection_text import describe_k_selection
from robustkm.views.methods_text import describe_methods
from robustkm.views.outlier_ranking import OUTLIER_SCORE_NOTE, build_outlier_score_table
from robustkm.views.palette import ACCENT_COLOUR, NEUTRAL_COLOUR, OUTLIER_COLOUR, get_cluster_colours
from robustkm.views.rule_text import EMPTY_CELLS_NOTE, describe_rule_accuracy
from robustkm.views.run_summary import describe_clustered_data, describe_detected_outliers
from robustkm.views.slides import cluster_slides
from robustkm.views.slides.deck import BODY_RECT, MUTED_COLOUR, Deck, SlideParagraph
from robustkm.views.slides.tables import SlideTableCell, SlideTableHeader, add_table
from robustkm.views.slides.text_fitting import SlideRect
from robustkm.views.verdict import Verdict, build_verdict

_MAX_OUTLIER_ROWS = 7
_TONE_COLOURS = {"good": "#1F9D55", "fair": "#D99100", "poor": OUTLIER_COLOUR, "neutral": NEUTRAL_COLOUR}


def build_deck(run: Run) -> Deck:
    """Return the deck with all slides for `run`."""
    validation, summary = validate_run(run), build_cluster_summary(run, run.settings.summarise_outliers)
    verdict, rules, outcomes = build_verdict(run, validation), fit_rule_set(run), summarise_outcomes(run)
    data_description = describe_clustered_data(run, summary)
    deck = Deck(f"{run.table.name}: {verdict.headline}", run.table.name)
    _add_title_slide(deck, run, verdict)
    cluster_slides.add_overview_slides(deck, run, summary, outcomes, data_description)
    for card in build_cluster_cards(run, summary):
        cluster_slides.add_cluster_slide(deck, run, summary, card, rules, outcomes)
    for outcome in outcomes:
        cluster_slides.add_outcome_slides(deck, run, outcome)
    _add_outlier_slide(deck, run)
    facts = {
        "What was grouped": f"{data_description} The method was {run.algorithm.title}.",
        f"Why {format_count(run.fit.k, 'group')}": describe_k_selection(run, validation),
        "The rules": describe_rule_accuracy(rules) + (f" {EMPTY_CELLS_NOTE}" if rules and rules.is_accurate else ""),
    }
    _add_methods_slide(deck, run, verdict, facts)
    return deck


def _add_title_slide(deck: Deck, run: Run, verdict: Verdict) -> None:
    slide, width = deck.add_blank_slide(), 960 / max(run.fit.k, 1)
    slide.set_title(verdict.headline, SlideRect(72, 110, 816, 150), 42)
    source = f"{format_count(len(run.features.rows), 'row')} from {run.table.name}"
    slide.add_text(SlideRect(72, 274, 816, 56), 22, SlideParagraph(source, ACCENT_COLOUR, bold=True))
    advice = verdict.next_step if verdict.kind != "distinct" else ""
    slide.add_text(SlideRect(72, 334, 720, 90), 18, SlideParagraph(advice, MUTED_COLOUR))
    for index, colour in enumerate(get_cluster_colours(run)[:-1]):
        slide.add_rectangle(SlideRect(index * width, 516, width, 24), colour)


def _add_outlier_slide(deck: Deck, run: Run) -> None:
    ranking, colours = rank_outliers(run.features, run.fit), get_cluster_colours(run)
    slide = deck.add_content_slide("The most unusual rows", describe_detected_outliers(run))
    top_rows = ranking.get_top_rows(_MAX_OUTLIER_ROWS)
    score_table = build_outlier_score_table(run, ranking, top_rows)
    rows = [
        [
            SlideTableCell(name, bold=True, border_colour=colours[run.fit.labels[row]]),
            SlideTableCell(cluster_title),
            SlideTableCell(f"{'✕ ' if is_outlier else ''}{score:,.1f}"),
            SlideTableCell(explanation),
        ]
        for row, name, cluster_title, score, is_outlier, explanation in score_table.itertuples()
    ]
    headers = [
        SlideTableHeader("Row", 1.4, False),
        SlideTableHeader("Group", 2.2, False),
        SlideTableHeader("Unusualness", 1),
    ]
    add_table(slide, BODY_RECT, [*headers, SlideTableHeader("Why", 4.2, False)], rows)
    symbol_note = " ✕ marks the rows that the centres leave out, listed first." if score_table["Outlier"].any() else ""
    slide.add_footnote(OUTLIER_SCORE_NOTE + symbol_note)


def _add_methods_slide(deck: Deck, run: Run, verdict: Verdict, facts: dict[str, str]) -> None:
    slide = deck.add_content_slide("How the groups were found, and how far to trust them")
    for index, ((title, text), check) in enumerate(zip(facts.items(), verdict.checks, strict=True)):
        top = 96 + 136 * index
        slide.add_text(
            SlideRect(48, top + 10, 408, 120), 14, SlideParagraph(title, ACCENT_COLOUR, bold=True), SlideParagraph(text)
        )
        paragraphs = SlideParagraph(check.title, bold=True), SlideParagraph(check.text)
        slide.add_panel(SlideRect(480, top, 432, 124), _TONE_COLOURS[check.tone], 14, *paragraphs)
    slide.append_speaker_note(describe_methods(run))
