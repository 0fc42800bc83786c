"""What the headings of a table's columns suggest."""

import re

_FILE = r"(image|img|photo|picture|file|path|fname)"

FILES = re.compile(rf"{_FILE}s?(file)?(name|path|id|no|number)?s?")
IDS = re.compile(r"(id|name)s?")
LABELS = re.compile(r"(label|class|tag)(name)?s|(label|class|category)(name)?|classes|categories")
NUMBERED_LABELS = re.compile(r"(label|class|category|tag)\d+")
SPLIT_FLAGS = re.compile(r"is(train|test|val|valid)")
ASIDES = re.compile(
    r"(id|index|no|unnamed\d+|note|remark|comment|description|source|url|licen[cs]e|date|width"
    r"|height|split|fold)s?|"
)


def as_word(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def suggests(heading: str, *kinds: re.Pattern[str]) -> bool:
    return any(kind.fullmatch(as_word(heading)) for kind in kinds)
