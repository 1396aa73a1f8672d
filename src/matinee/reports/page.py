"""The frame of every report. Text goes in as text; only `Html` is taken as markup."""

from collections.abc import Iterable, Mapping
from html import escape
from importlib.resources import files

from matinee.evaluation.layout import Part, as_html

# The page may run its own scripts, and load nothing.
POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
DRAW = """
function draw() {
  const color = name => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
  const axis = {gridcolor: color("--rule"), zerolinecolor: color("--soft")};
  const theme = {
    font: {color: color("--ink")}, paper_bgcolor: color("--card"), plot_bgcolor: color("--card"),
    xaxis: axis, yaxis: axis,
  };
  for (const chart of document.querySelectorAll("[data-figure]")) {
    const {data, layout} = JSON.parse(chart.dataset.figure);
    Plotly.react(chart, data, {...layout, template: {layout: theme}}, {responsive: true, displayModeBar: false});
  }
}
draw();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
"""


class Html(str):
    """Markup in which all outside text has been escaped."""


def page(kind: str, headline: str, lead: str, figures: Mapping[str, str], cards: Iterable[Html | None]) -> str:
    """A headline and a paragraph, a row of key figures, and cards."""
    from plotly.offline import get_plotlyjs

    tiles = "".join(f"<div><dd>{escape(value)}</dd><dt>{escape(name)}</dt></div>" for name, value in figures.items())
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>{escape(kind)} · Matinee</title>
<style>{(files(__package__) / "report.css").read_text(encoding="utf-8")}</style>
</head>
<body>
<header><div>
<p class="kind">Matinee · {escape(kind)}</p>
<h1>{escape(headline)}</h1>
<p>{escape(lead)}</p>
<dl>{tiles}</dl>
</div></header>
<main>
{"".join(filter(None, cards))}
</main>
<script>{get_plotlyjs()}</script>
<script>{DRAW}</script>
</body>
</html>
"""


def card(title: str, caption: str, *parts: Html | Part, wide: bool = False) -> Html:
    body = "".join(part if isinstance(part, Html) else as_html([part]) for part in parts)
    head = f'<h2>{escape(title)}</h2><p class="caption">{escape(caption)}</p>'
    return Html(f'<section class="{"wide" if wide else "half"}">{head}{body}</section>\n')


def code(text: str) -> Html:
    return Html(f"<pre>{escape(text)}</pre>")
