"""What all pages share: their templates, their charts' data, and the library that draws these."""

import base64
import gzip
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from farroom.reporting import glossary, published_curves
from farroom.reporting.charts import Chart
from farroom.reporting.styles import Style, assign_styles
from farroom.results.store import path_name


def styles_for(agents: Iterable[str], charts: Iterable[Chart]) -> dict[str, Style]:
    published = published_curves.STYLES
    others = (name for chart in charts for name in chart.lines if name not in published)
    return assign_styles([*agents, *others]) | published


def data_url(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


@cache
def _plotly() -> str:
    """Compressed, it takes 1.9 MB of a page instead of 4.7."""
    return base64.b64encode(gzip.compress(get_plotlyjs().encode(), 6, mtime=0)).decode()


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("farroom.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"default": vars, "separators": (",", ":")}
    templates.filters |= {"data_url": data_url, "anchor": lambda task: f"task-{path_name(task)}"}
    templates.globals |= {"glossary": glossary.COLUMNS, "plotly": _plotly}
    return templates


def render_page(template: str, styles: Mapping[str, Style], **values: Any) -> str:
    return _templates().get_template(template).render(styles=styles, **values)
