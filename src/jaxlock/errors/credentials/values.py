"""Recognises a secret by the name before it: in an assignment, a dict, a flag or a header.

A value is judged by its first characters alone, which keeps the time linear.
"""

import re
import string
from dataclasses import dataclass

from jaxlock.errors.credentials.names import CUES, Secrecy, secrecy
from jaxlock.errors.credentials.shapes import PLACEHOLDER, STARS, looks_random, stars_for

Span = tuple[int, int]

_REACH = 200
#: A token follows these after a mere space.
_ANNOUNCERS = ("bearer", "wandb login")
_CUE = re.compile("|".join([CUES, *_ANNOUNCERS]))
#: `str.lower` would change the length of some texts.
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_NAME_END = re.compile(r"(?i)[\w-]{0,60}(?: key\b)?")
#: It is matched against the reversed text, and so knows "API key" backwards.
_NAME_START = re.compile(r"(?i)(?: (?:ipa|ssecca|etavirp)\b)?[\w-]*")

_GAP = r"(?:[ \t]|\x1b?\[[\d;]{1,20}m){0,40}"  # colours may stand anywhere
_QUOTE = r"\\{0,3}['\"]"
_SEPARATOR = re.compile(
    rf"""(?:{_QUOTE}\]?)?{_GAP}
         (?::[ ][\w.\[\]| ]{{1,30}}?[ ](?==[ ]))?          # a type annotation
         (?P<sign>=>|:=|=(?!=)|:(?![:/]|\d+/)|%3D){_GAP}
         (?P<below>(?:[|>][-+]?)?\r?\n[ \t]{{1,80}})?      # YAML may go on in the next line
       | (?P<listed>{_QUOTE},\s{{0,80}}(?={_QUOTE}))       # ['--token', 'x']
       | (?P<tag>>(?=[^<>\n]{{1,200}}</))                  # <token>x</token>
       | (?P<space>\s{{1,80}}(?:(?:is|was):?[ ])?)""",
    re.VERBOSE,
)
_OPENING = re.compile(r"[bfru]{0,2}(\\{0,3}(?:\"\"\"|'''|['\"]))|[(\[](?=b?['\"])")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token|digest|negotiate|apikey)\s{1,80}(?=\S)")
_WORD, _REST_OF_LINE = re.compile(r"\S+"), re.compile(r"[^\r\n]*")
_PUNCTUATION = ",;.)]}'\"`\\"
_VERSION = re.compile(r"\d+(?:\.\d+)+\w{0,6}")
_CODE = re.compile(
    r"""(?i:none|null|nil|true|false|yes|no|str|bytes|int|bool|any|array|tensor|optional|required
        |not|lambda|await)(?:$|[,;)\]}])
      | [(\[{] | [A-Za-z_][A-Za-z_.]*\d{0,2}[(\[](?![^)\]]*[)\]]\w)   # a call or a subscript
      | (?:self|args|cfg|config|opts?|os|FLAGS|jax|jnp|np|settings)\.[A-Za-z_]
      | \#$""",
    re.VERBOSE,
)
_ORDINARY_WORD = re.compile(r"(?i)-.*|[a-z]{0,4}|(?:token|auth|header|scheme|credential)[a-z]*:?")
#: A password may have brackets too, and code seldom looks like this.
_BRACKET_IN_A_PASSWORD = re.compile(r"[(\[{]\w|\w+[(\[]\d")
_CURL_USER = re.compile(r"((?:-u|--(?:proxy-)?user)[ =]['\"]?[\w.@-]{1,99}:)(?!\d+\s|\$)[^\s'\"]+")


def masked(text: str, is_code: bool = False) -> str:
    """Return the text with stars for each value whose name marks it as a secret.

    With `is_code` it is Python, where a word outside strings and comments is a variable.
    """
    parts: list[str] = []
    done, position, lowered = 0, 0, text.translate(_LOWER)
    while cue := _CUE.search(lowered, position):
        backwards = text[max(done, cue.start() - 60) : cue.start()][::-1]
        start = cue.start() - _end(_NAME_START, backwards, 0)
        position = _end(_NAME_END, text, cue.end())
        setting = _setting(text, start, position)
        if setting and (span := setting.secret(is_code)):
            parts += text[done : span[0]], stars_for(text[span[0] : span[1]])
            done = position = span[1]
    return _CURL_USER.sub(rf"\1{STARS}", "".join([*parts, text[done:]]))


def _end(pattern: re.Pattern[str], text: str, start: int, reach: int | None = None) -> int:
    """Return where a match at this place ends, or else the place itself."""
    found = pattern.match(text, start, start + reach if reach else len(text))
    return found.end() if found else start


def _setting(text: str, start: int, end: int) -> "_Setting | None":
    name = re.sub(r"^\d+m", "", text[start:end])  # which ends a colour
    level = Secrecy.TOKEN if name.lower() in _ANNOUNCERS else secrecy(name)
    if not level or not (separator := _SEPARATOR.match(text, end)):
        return None
    before = text[max(0, start - _REACH) : start]
    in_a_query = before.endswith(("?", "&"))
    return _Setting(
        text, before, name, separator, max(level, Secrecy.TOKEN) if in_a_query else level
    )


@dataclass
class _Setting:
    """A name in a text that suggests a secret, and what separates it from its value."""

    text: str
    before: str
    name: str
    separator: re.Match[str]
    level: Secrecy

    @property
    def lead(self) -> str:
        """What stands before the name in its line."""
        return self.before.rpartition("\n")[2]

    def secret(self, is_code: bool) -> Span | None:
        """Return the span of the value, if that is a secret."""
        start = self.separator.end()
        if not self._gives_a_value(is_code):
            return None
        if self.separator["tag"]:
            return start, self.text.index("<", start)
        opening = _OPENING.match(self.text, start)
        if is_code and self._is_only_code(opening):
            return None
        return self._quoted(opening) if opening else self._bare(_end(_SCHEME, self.text, start))

    def _is_only_code(self, opening: re.Match[str] | None) -> bool:
        """Whether the value is a variable of Python, or what follows a prompt such as "Token: "."""
        so_far, word = self.lead + self.separator[0], self._word_at(self.separator.end())
        if re.search(r"^\s*[!%]|#", self.lead):  # a notebook's command, or a comment
            describes = self.level < Secrecy.PASSWORD and self.separator["sign"] == ":"
            return describes and word.rstrip(_PUNCTUATION).isalpha() and not _is_random(word)
        unclosed = [quote for quote in "'\"" if so_far.count(quote) % 2]
        if opening:
            return opening[0] in unclosed
        return not unclosed and not _is_random(word)

    def _word_at(self, start: int) -> str:
        return self.text[start : _end(_WORD, self.text, start, _REACH)]

    def _gives_a_value(self, is_code: bool) -> bool:
        """Whether what follows is the name's value, and not the next word of a sentence or list."""
        word, is_flag = self._word_at(self.separator.end()), self.name.startswith("-")
        plain = word.strip(_PUNCTUATION)
        if self.separator["tag"]:
            return self.level >= Secrecy.TOKEN and self.before.endswith("<")
        if self.separator["below"]:
            is_nested = word.endswith(":") or word == "-"
            return not (is_code or is_nested or self.lead.strip(" \t-'\""))
        if self.separator["listed"]:
            is_a_name = re.fullmatch(r"-.*|[A-Z]+(?:_[A-Z]+)+", plain)
            is_header = self.name.lower() == "authorization"
            return not is_a_name and (is_flag or is_header or self.name.isupper())
        if not self.separator["space"]:
            return True
        if self.name.lower() in _ANNOUNCERS:
            return not _ORDINARY_WORD.fullmatch(plain)
        if is_flag or (self.name == "password" and re.search(r"\blogin \S+\s+$", self.before)):
            return not word.startswith("-")  # the second is a row of .netrc
        return self.level >= Secrecy.TOKEN and "/" not in plain and _is_random(plain)

    def _quoted(self, opening: re.Match[str]) -> Span | None:
        """Return the span inside a string or a tuple of strings, if that is a secret."""
        closing = opening[1] or {"(": ")", "[": "]"}[opening[0]]
        character = r"[\s\S]" if len(closing.lstrip("\\")) == 3 else r"[^\r\n]"
        inside = re.compile(rf"(?:(?!{re.escape(closing)})(?:\\.|{character}))*")
        start = _end(_SCHEME, self.text, opening.end())
        head = self.text[start : _end(inside, self.text, start, _REACH)]
        if not head.strip() or PLACEHOLDER.fullmatch(head) or _VERSION.fullmatch(head):
            return None
        if self.level == Secrecy.IF_RANDOM and not _is_random(head):
            return None
        return start, _end(inside, self.text, start)

    def _bare(self, start: int) -> Span | None:
        word, name = self._word_at(start), self.name.lower()
        value, stand_in = word.rstrip(_PUNCTUATION), PLACEHOLDER.match(word)
        if stand_in and not word[stand_in.end() :][:1].isalnum():
            return None
        may_be_code = self.level < Secrecy.PASSWORD or not _BRACKET_IN_A_PASSWORD.match(value)
        if (
            value in ("", self.name)
            or _VERSION.fullmatch(value)
            or (may_be_code and _CODE.match(value))
        ):
            return None
        if self.level == Secrecy.IF_RANDOM and not _is_random(value):
            return None
        is_variable = name + self.separator[0] == "token = " and re.fullmatch(r"[a-z_.]+", value)
        if self.level == Secrecy.TOKEN and (is_variable or re.fullmatch(r"-?\d{1,7}", value)):
            return None
        # In YAML and INI files a password needs no quotes around its spaces.
        in_a_file = not self.lead.strip(" \t-") and self.separator[0].strip() != self.separator[0]
        has_spaces = name.endswith("cookie") or (self.level == Secrecy.PASSWORD and in_a_file)
        end = _end(
            _REST_OF_LINE if has_spaces and self.separator["sign"] else _WORD, self.text, start
        )
        return start, start + len(self.text[start:end].rstrip().rstrip(_PUNCTUATION))


def _is_random(value: str) -> bool:
    """Whether it is one random word, and no SHA-256, such as a cache's key."""
    is_word = re.fullmatch(r"[\w+/=-]+", value) and not re.search(r"[0-9a-f]{64}", value)
    return bool(is_word) and looks_random(value)
