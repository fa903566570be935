"""What the usual headers say about their columns. Each pattern is matched against a whole folded header."""

import re

from fieldguide.data.names import folded

# Of a class sheet.
CLASS_HEADER = re.compile(
    r"(\w+ )?(class|label|categor(y|ie)|species|intent|name|topic|type|target|tag|taxon"
    r"|animal|bird|breed|product)(e?s)?( ?name)?"
)
DESCRIPTION_HEADER = re.compile(
    r"(\w+ )?(description|desc|definition|prompt|caption|summary)s?( ?\w{1,2})?|(text|sentence)s?( ?\d+)?"
)
# Of a table of samples.
LABEL_HEADER = re.compile(r"(label|class|category|intent|species|target|topic|y)(s| ?name)?")
# Beside a label column these are something else.
TAGS_HEADER = re.compile(r"tags?|classes|categories|choices")
TEXT_HEADER = re.compile(r"text|sentence|message|utterance|query|question|input")
TITLE_HEADER = re.compile(r"(\w+ )?(title|subject|headline|heading|summary|question)")
SAMPLE_HEADER = re.compile(r"sample|specimen|subject|record|case|trial|observation|annotator")
# Of the tables that `predict`, `suggest`, `audit` and `review` write, which come back with labels.
RESULT_HEADER = re.compile(
    r"(guess|suggested|probabilit(y|ies)|status|novelty|reason|explanation|confidence|labels?|labelled by"
    r"|learned as|formerly|decided at|fingerprint)( \d+)?"
)
FEATURES = "features"
# Of either.
ID_HEADER = re.compile(
    r"(.* )?(id|uid|uuid|sku|url|isbn)|row|unnamed: \d+|index level \d+|"  # or no header at all
    r"|(row|line|item|serial|catalog(ue)?|class|species|ref)? ?(no\.?|nr\.?|number|code|index|idx|#)"
)
NOTES_HEADER = re.compile(
    r"(\w+ )?(notes?|comments?|remarks?)( ?\d+)?|source|reference|link|todo|(last )?(updated|modified)|date"
)


def is_header(pattern: re.Pattern[str], header: str) -> bool:
    """Whether a header is one of these, whatever its letter case and spacing."""
    return bool(pattern.fullmatch(folded(re.sub(r"(?<=[a-z])(?=I[dD]$)", " ", header))))
