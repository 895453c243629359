"""Finds credentials in free text by their form or by the name beside them.

Kubernetes talks about secrets and tokens all day ("failed to fetch token: unexpected status"), so a name alone is
never enough: what follows it must read as a value and not as the rest of a sentence.
"""

from __future__ import annotations

import re
from typing import Iterator, Tuple

MASK = "[redacted]"
Span = Tuple[int, int]

_SECRET_NOUN = (
    r"pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|authorization|cookie|session[_-]?id"
    r"|(?:api|access|secret|private|account|signing|encryption|license|master|client|auth|app)[_.-]?key(?:[_-]?(?:base|data))?"
)
_SECRET_KEY = re.compile(rf"(?:{_SECRET_NOUN})$", re.I)
_NOT_SECRET_KEY = re.compile(r"(?:by|com|sur|proxy_|fastcgi_|grpc_)pass$", re.I)
_QUOTED = r"""\\"(?P<escaped>(?:[^\\\n]|\\[^"\n])*)\\"|"(?P<double>(?:[^"\\\n]|\\.)*)"|'(?P<single>[^'\n]*)'"""
# A bare value ends where the next field starts, so that a password may hold a comma or an ampersand.
_BARE = r"""\\?["']?(?P<bare>(?:[^\s"'\\,;&]|[,;&](?![\s"']|\\|$|[\w.\[\]-]{1,40}[=:]))+)"""
_PAIR = re.compile(
    rf"""(?P<noun>{_SECRET_NOUN})(?P<close>\\?["']\]?)?(?P<sign>[ \t]?(?:=>|=|:)[ \t]{{0,20}})(?:{_QUOTED}|{_BARE})""",
    re.I | re.M,
)
_KEY_START = re.compile(r"[\w./-]*$")
_NO_VALUE = re.compile(
    r"(?:yes|no|true|false|null|nil|none|undefined|empty|missing|required|invalid|incorrect|expired|denied|forbidden"
    r"|unauthorized|eof|timeout|ok|set|unset|\*+|<\w+>|\$\{?\w+\}?|\$\(\w+\)|\[redacted\].*|[{\[])[.:)\]}]*",
    re.I,
)
_WORD = re.compile(r"[A-Za-z]?[a-z]*(?:-[a-z]+)*[.)]?|\d{1,3}|\S+:")
_OBJECT_NAME = re.compile(r"[a-z0-9-]+/[a-z0-9.-]+")
_SCHEME = re.compile(r"(?:bearer|basic|token|digest|negotiate|apikey)[ \t]+(?P<rest>\[redacted\]|[^\s\"'\\,\]]+)", re.I)
_REST_OF_HEADER = re.compile(r"""[^"'\\\r\n]*""")
_KEY_BLOCK = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.{0,12000}?-----END|.{0,12000})", re.S)
_KEY_LINE = re.compile(r"\\.|([A-Za-z0-9+/]{20,}=*|[A-Za-z0-9+/]+=+(?!\S\w)|[A-Za-z0-9+/]{4}(?=(?:\s|\\n)+-----END))")

# Each form has hints, one of which is in any text that it matches: most lines of a log meet no regular expression.
_FORMS = [
    (hints.split(), re.compile(pattern))
    for hints, pattern in [
        ("@", r"""://[^\s/:@"']{0,200}:(?!\d+[/?,])([^\s"']{1,300})@(?!sha256:)(?=[\w\[$(/-])"""),
        ("@", r"""://([^\s/:@"']{16,300})@(?!sha256:)"""),
        ("@tcp( @unix(", r""":([^\s:"']{1,200})@(?:tcp|unix)\("""),
        ("key= sig= signature= auth= code= jwt= session= command=",
         r"""(?i)(?:[?&]|\\u0026)(?:key|sig|[\w-]{0,12}signature|auth|code|jwt|session|command)=([^\s&"'\\]+)"""),
        ("bearer", r"(?i)\bbearer[ \t]+(?![a-z]{1,15}\b[^\w.~+/-]|[a-z]{1,15}\.?$)([\w.~+/-]{8,}=*)"),
        ("--", rf"(?i)(?<!\S)--[\w-]{{0,40}}?(?:{_SECRET_NOUN})[ \t]+"
               r"""(?!(?:is|flag|must|or|and)\b)["']?([^\s"'\\-][^\s"'\\]*)"""),
        ("curl", r"""\bcurl\b[^\n]{0,300}? (?:-u|--user)[ =]?["']?[^\s:]{1,100}:([^\s"'\\]+)"""),
        ("mysql mariadb", r"""\b(?:mysql|mariadb)\w* (?:[^\n]{0,300}? )?-p["']?([^\s"'\\]+)"""),
        ("identified", r"(?i)\bidentified by '([^'\n]+)'"),
        ("password", r"(?i)\bwith password '([^'\n]+)'"),
        ("</", r"(?i)<(?:password|secret|token|apikey)>([^<\n]+)</"),
        ('"auth', r'"auth\\?": ?\\?"([A-Za-z0-9+/]{12,}=*)\\?"'),
        ("eyj", r"(?<![\w-])(eyJ[\w-]{8,}\.[\w-]{4,}\.[\w-]*)"),
        ("akia asia aiza", r"\b(A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35})\b"),
        ("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- npm_",
         r"\b(gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|npm_[A-Za-z0-9]{30,})"),
        ("xox _live_ _test_ hvs. ya29.", r"\b((?:xox[a-z]-|[sr]k_(?:live|test)_|hvs\.|ya29\.)[\w-]{10,})"),
        ("sk-", r"(?<![\w/-])(sk-(?:[a-z0-9]{2,8}-){0,2}(?=[\w-]{0,40}[A-Z])[\w-]{20,})"),
        ("hooks.slack.com", r"hooks\.slack\.com/services/([\w/]+)"),
    ]
]  # fmt: skip
_PAIR_HINTS = ["pass", "pwd", "secret", "token", "credential", "authorization", "cookie", "session", "key"]


def mask(text: str) -> str:
    """Replaces each credential with `[redacted]`. Nothing else changes, and no line is added or lost."""
    pieces, done = [], 0
    for start, end in find(text):
        pieces += [text[done:start], MASK]
        done = end
    return "".join([*pieces, text[done:]])


def find(text: str) -> list[Span]:
    """Where the credentials are, in order and without overlaps."""
    merged: list[Span] = []
    for start, end in sorted(_candidates(text)):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif end > start:
            merged.append((start, end))
    return merged


def is_secret_key(key: str) -> bool:
    """Whether a field of this name holds a credential itself, as `clientSecret` does and `secretName` does not."""
    return bool(_SECRET_KEY.search(key)) and not _NOT_SECRET_KEY.search(key)


def _candidates(text: str) -> Iterator[Span]:
    lowered = text.encode("ascii", "replace").lower().decode()  # as long as the text, which `lower` alone is not
    for hints, form in _FORMS:
        for line in _lines_with(hints, lowered):
            yield from (found.span(1) for found in form.finditer(text, *line))
    if "private key" in lowered:
        for block in _KEY_BLOCK.finditer(text):
            yield from (row.span(1) for row in _KEY_LINE.finditer(text, *block.span(1)) if row.group(1))
    for start, end in _lines_with(_PAIR_HINTS, lowered):
        pair = _PAIR.search(text, start, end)
        while pair:
            span = _value_of(pair)
            if span:
                yield span
            # What was not a value may hold a pair of its own: `bad token: rejected password=x`.
            pair = _PAIR.search(text, span[1] if span else pair.end("sign"), end)


def _lines_with(hints: list[str], lowered: str) -> set[Span]:
    lines = set()
    for hint in hints:
        position = lowered.find(hint)
        while position >= 0:
            end = lowered.find("\n", position) + 1 or len(lowered)
            lines.add((lowered.rfind("\n", 0, position) + 1, end))
            position = lowered.find(hint, end)
    return lines


def _value_of(pair: re.Match[str]) -> Span | None:
    text, form = pair.string, pair.lastgroup or "bare"
    (start, end), value, noun = pair.span(form), pair.group(form), pair.group("noun").lower()
    key = _KEY_START.findall(text[max(0, pair.start() - 60) : pair.start()])[0] + noun
    if not value or _NOT_SECRET_KEY.search(key) or _NO_VALUE.fullmatch(value):
        return None
    if (noun == "secret" and _OBJECT_NAME.fullmatch(value)) or (noun == "pwd" and value.startswith("/")):
        return None
    if noun == "authorization":
        scheme = _SCHEME.match(text, start + value.startswith("["))
        if scheme and scheme.group("rest") != "failed":
            return scheme.span("rest")
    if form != "bare":
        return start, end
    if noun == "cookie" and "=" in value:
        header = _REST_OF_HEADER.match(text, start)
        return header.span() if header else None
    if ":" in pair.group("sign") and _reads_as_prose(pair, key):
        return None
    return start, start + len(value.rstrip(")]}"))


def _reads_as_prose(pair: re.Match[str], key: str) -> bool:
    """Whether `key: word` is an error chain, a host and port, or a Service's port name."""
    value, after = pair.group("bare"), pair.string[pair.end() : pair.end() + 2]
    if pair.group("close") and value[0] in "{[":
        return True
    if pair.group("sign") == ":" and not pair.group("close"):
        return "/" in key or bool(re.fullmatch(r"\d{1,5}(?:[/:)].*)?", value))
    if not _WORD.fullmatch(value):
        return False
    sentence_goes_on = after[:1] in (" ", "'") and after[1:].strip() != ""
    names_a_password = key.endswith(("password", "passwd", "passphrase", "key")) or "_" in key
    return sentence_goes_on or not names_a_password
