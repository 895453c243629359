"""The Markdown as one HTML file, with pictures and with citations that open in place. It loads and runs nothing."""

import itertools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

from kpost.render.citations import uncited
from kpost.render.escaping import to_html
from kpost.render.picture import draw
from kpost.terms import Evidence

if TYPE_CHECKING:
    from kpost.render.postmortem import Postmortem

_CITATION = re.compile(r"\[E(\d{1,4})\](?![(\[])")


def page(postmortem: "Postmortem") -> str:
    markdown, evidence = postmortem.compose(pictures=True)
    macros = postmortem.templates.macros("html/pieces.html.j2")
    report = postmortem.report

    def piece(name: str, *arguments: Any) -> str:
        return to_html(uncited(macros[name](*arguments)))

    ids = itertools.count(1)

    def render_citation(_: object, tokens: Sequence[Token], index: int, *__: object) -> str:
        number = int(tokens[index].content)
        return piece("citation", next(ids), number, evidence[number - 1]).strip()

    parser = _parser(evidence)
    parser.add_render_rule("citation", render_citation)
    tokens = parser.parse(markdown)
    body = parser.renderer.render(tokens, parser.options, {})
    drawn = {"timeline": draw(report.story, report.as_of), "chain": postmortem.chains, "path": report.story.path}
    body = re.sub("<p>\x07(\\w+)</p>", lambda found: piece(found[1], drawn[found[1]]), body)
    title = "".join(token.content for token in tokens[1].children or [])
    return to_html(postmortem.templates.render("html/page.html.j2", title=title, body=Markup(body)))


def _parser(evidence: list[Evidence]) -> MarkdownIt:
    def citation(state: StateInline, silent: bool) -> bool:
        found = _CITATION.match(state.src, state.pos, state.posMax)
        if not found or not 1 <= int(found[1]) <= len(evidence):
            return False
        if not silent:
            state.push("citation", "", 0).content = found[1]
        state.pos = found.end()
        return True

    # An image in the team's notes would be fetched, so it becomes a link.
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")
    parser.inline.ruler.after("link", "citation", citation)
    return parser
